/*
 * A client's settings as text that pgbouncer can keep: "name=value^at_login;" for each. pgbouncer ignores letter
 * case when it compares, and has little room for quoting, so all but a few characters are written as %xx.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "setting_list.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyz0123456789 _.,-+:/@$\"{}()[]"

Setting *find_setting(List *settings, const char *name)
{
	ListCell *cell;

	foreach(cell, settings)
	    if (pg_strcasecmp(((Setting *)lfirst(cell))->name, name) == 0)
		return lfirst(cell);
	return NULL;
}

Setting *add_setting(List **settings, const char *name)
{
	Setting *setting = find_setting(*settings, name);

	if (setting == NULL) {
		setting = palloc0(sizeof(Setting));
		setting->name = name;
		*settings = lappend(*settings, setting);
	}
	return setting;
}

static void append_field(StringInfo text, const char *mark, const char *field)
{
	if (field == NULL)
		return;
	appendStringInfoString(text, mark);
	for (; *field; field++)
		if (strchr(PLAIN, *field))
			appendStringInfoChar(text, *field);
		else
			appendStringInfo(text, "%%%02x", (unsigned char)*field);
}

static int by_name(const ListCell *a, const ListCell *b)
{
	return pg_strcasecmp(((Setting *)lfirst(a))->name, ((Setting *)lfirst(b))->name);
}

char *format_settings(List *settings)
{
	StringInfo text = makeStringInfo();
	ListCell *cell;

	list_sort(settings, by_name);
	foreach(cell, settings) {
		Setting *setting = lfirst(cell);
		bool as_at_login = setting->value && setting->at_login
		    && strcmp(setting->value, setting->at_login) == 0;

		if (setting->value == NULL && setting->at_login == NULL)
			continue;
		append_field(text, "", setting->name);
		append_field(text, "=", as_at_login ? NULL : setting->value);
		append_field(text, "^", setting->at_login);
		appendStringInfoChar(text, ';');
	}
	return text->data;
}

static char *take_field(const char **text)
{
	StringInfo field = makeStringInfo();
	unsigned char byte;

	for (; **text && !strchr("=^;", **text); (*text)++) {
		byte = **text;
		if (byte == '%' && strspn(*text + 1, "0123456789abcdef") >= 2 && sscanf(*text + 1, "%2hhx", &byte) == 1)
			*text += 2;
		appendStringInfoChar(field, byte);
	}
	return field->data;
}

static char *take_marked_field(const char **text, char mark)
{
	if (**text != mark)
		return NULL;
	(*text)++;
	return take_field(text);
}

List *parse_settings(const char *text)
{
	List *settings = NIL;

	while (*text) {
		Setting *setting = add_setting(&settings, take_field(&text));

		setting->value = take_marked_field(&text, '=');
		setting->at_login = take_marked_field(&text, '^');
		if (*text++ != ';')
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("pgkeel.session_* are for the pooler alone"));
	}
	return settings;
}
