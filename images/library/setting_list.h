#ifndef PGKEEL_SETTING_LIST_H
#define PGKEEL_SETTING_LIST_H

#include "nodes/pg_list.h"

typedef struct {
	const char *name;
	/* The one in force, and the one from the client's login, to which RESET goes back. Either may be NULL. */
	const char *value;
	const char *at_login;
} Setting;

extern Setting *find_setting(List *settings, const char *name);
extern Setting *add_setting(List **settings, const char *name);

/* Equal settings give equal text, so that clients that have them can share a session as it is. */
extern char *format_settings(List *settings);
extern List *parse_settings(const char *text);

#endif
