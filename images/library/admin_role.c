/*
 * Keeps the role pgkeel_admin pgkeel's own. Its rights go by its name, which any role with CREATEROLE could take while
 * the cluster has no admin. And its members, who may grant it, could otherwise rename or drop it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "pgkeel.h"

static ProcessUtility_hook_type next_utility;

static bool is_its_name(const char *name)
{
	return strcmp(name, ADMIN_ROLE) == 0;
}

static bool is_it(RoleSpec *role)
{
	return role != NULL && role->roletype != ROLESPEC_PUBLIC
	    && is_its_name(role->rolename ? role->rolename : get_rolespec_name(role));
}

static bool changes_it(Node *statement)
{
	ListCell *cell;

	switch (nodeTag(statement)) {
	case T_CreateRoleStmt:
		return is_its_name(((CreateRoleStmt *) statement)->role);
	case T_AlterRoleStmt:
		return is_it(((AlterRoleStmt *) statement)->role);
	case T_AlterRoleSetStmt:
		return is_it(((AlterRoleSetStmt *) statement)->role);
	case T_RenameStmt:
		return ((RenameStmt *) statement)->renameType == OBJECT_ROLE
		    && (is_its_name(((RenameStmt *) statement)->subname)
			|| is_its_name(((RenameStmt *) statement)->newname));
	case T_DropRoleStmt:
		foreach(cell, ((DropRoleStmt *) statement)->roles) {
			if (is_it(lfirst(cell)))
				return true;
		}
		return false;
	default:
		return false;
	}
}

static void on_utility(UTILITY_PARAMETERS)
{
	if (changes_it(planned->utilityStmt) && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied: the role " ADMIN_ROLE " is pgkeel's own"));
	next_utility(UTILITY_ARGUMENTS);
}

void guard_admin_role(void)
{
	next_utility = hook_utility(on_utility);
}
