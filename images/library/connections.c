/*
 * Keeps clients that use no pooler from taking the connections that the poolers and the standbys need.
 */
#include "postgres.h"

#include <netdb.h>

#include "common/ip.h"
#include "libpq/auth.h"
#include "replication/walsender.h"
#include "storage/ipc.h"
#include "utils/guc_tables.h"

#include "pgkeel.h"

static char *node_addresses;
static int max_direct_connections;
static int max_consumers;

static ClientAuthentication_hook_type next_authentication_hook;
static GucStringCheckHook next_name_check;

bool is_node(const SockAddr *address)
{
	char host[NI_MAXHOST];

	pg_getnameinfo_all(&address->addr, address->salen, host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	return strstr(psprintf(",%s,", node_addresses), psprintf(",%s,", host)) != NULL;
}

static void give_back(int code, Datum count)
{
	pg_atomic_fetch_sub_u32((pg_atomic_uint32 *)DatumGetPointer(count), 1);
}

static void take(pg_atomic_uint32 *count, int limit, const char *kind, const char *remedy)
{
	on_shmem_exit(give_back, PointerGetDatum(count));
	if (pg_atomic_add_fetch_u32(count, 1) > (uint32)limit)
		ereport(FATAL, errcode(ERRCODE_TOO_MANY_CONNECTIONS),
			errmsg("too many %s connections: the limit is %d", kind, limit), errhint("%s", remedy));
}

static void on_authentication(Port *port, int status)
{
	if (next_authentication_hook)
		next_authentication_hook(port, status);
	if (status != STATUS_OK || port->raddr.addr.ss_family == AF_UNIX)
		return;
	if (am_db_walsender) {
		take(&shared->consumers, max_consumers, "replication", "Raise max_wal_senders.");
		/* The server's own is a few seconds, for its standbys. A role's or a client's still comes on top. */
		SetConfigOption("wal_sender_timeout", CppAsString2(LOGICAL_TIMEOUT_MS), PGC_USERSET, PGC_S_GLOBAL);
	} else if (!is_node(&port->raddr))
		take(&shared->direct_connections, max_direct_connections, "direct",
		     "Use the read_write endpoint, or raise max_connections.");
}

/* synchronous_standby_names knows a standby by this name alone, and a subscription passes on its own. */
static bool refuse_name_of_node(char **name, void **extra, GucSource source)
{
	if (am_db_walsender && pg_strncasecmp(*name, "pg", 2) == 0 && strlen(*name) == 3 && isdigit((*name)[2])) {
		GUC_check_errdetail("A consumer of changes with a node's name would count as a synchronous standby.");
		return false;
	}
	return next_name_check(name, extra, source);
}

void limit_connections(void)
{
	struct config_string *name = (struct config_string *)find_option("application_name", false, false, ERROR);

	DefineCustomStringVariable("pgkeel.node_addresses", "Where the poolers connect from.", NULL, &node_addresses,
				   "", PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("pgkeel.max_direct_connections", "Limits the sessions from other addresses.", NULL,
				&max_direct_connections, INT_MAX, 0, INT_MAX, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("pgkeel.max_consumers", "Limits the connections for logical replication.", NULL,
				&max_consumers, INT_MAX, 0, INT_MAX, PGC_SIGHUP, 0, NULL, NULL, NULL);

	next_authentication_hook = ClientAuthentication_hook;
	ClientAuthentication_hook = on_authentication;
	next_name_check = name->check_hook;
	name->check_hook = refuse_name_of_node;
}
