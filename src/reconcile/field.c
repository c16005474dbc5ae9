#include "reconcile/field.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#define DEPTH_MAX 16
#define REGISTER_SIZE 16

/* An expression in normal form. */
struct fetch_path {
	enum {
		IN_REGISTER,
		IN_FILE,
		AT_ADDRESS,
		IMMEDIATE
	} root;
	char name[REGISTER_SIZE];
	uint64_t number;
	uint64_t offsets[DEPTH_MAX]; /* of the dereferences, outermost first */
	size_t depth;
};

/* Decimal, hex or octal, with any sign, as the kernel reads numbers. */
static bool take_number(const char **text, uint64_t *number)
{
	const char *digits = *text + (**text == '+' || **text == '-');
	bool negative = **text == '-';
	char *end;

	digits += digits > *text && *digits == 'u'; /* "+u8(...)": all is user memory here */
	if (!isdigit((unsigned char)*digits))
		return false;
	errno = 0;
	*number = strtoull(digits, &end, 0);
	*number = negative ? -*number : *number;
	*text = end;
	return errno == 0;
}

static bool take_register(const char **text, char name[REGISTER_SIZE])
{
	const char *start = *text;
	size_t length = strcspn(start, ")");

	*text += length;
	if (length == 3 && start[0] == 'r' && isalpha((unsigned char)start[1])) { /* %rdi is %di */
		start++;
		length--;
	}
	if (length == 0 || length >= REGISTER_SIZE)
		return false;
	memcpy(name, start, length);
	return true;
}

static bool take_prefix(const char **text, const char *prefix)
{
	if (strncmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

static bool take_root(const char **text, struct fetch_path *path)
{
	if (take_prefix(text, "%"))
		return take_register(text, path->name);
	if (take_prefix(text, "$stack")) {
		strcpy(path->name, "sp");
		return true;
	}
	if (take_prefix(text, "@+"))
		path->root = IN_FILE;
	else if (take_prefix(text, "@"))
		path->root = AT_ADDRESS;
	else if (take_prefix(text, "\\"))
		path->root = IMMEDIATE;
	else
		return false;
	return take_number(text, &path->number);
}

static bool parse_path(const char *text, struct fetch_path *path)
{
	*path = (struct fetch_path){ .root = IN_REGISTER };
	while (*text == '+' || *text == '-')
		if (path->depth == DEPTH_MAX ||
		    !take_number(&text, &path->offsets[path->depth++]) || !take_prefix(&text, "("))
			return false;
	return take_root(&text, path) && strspn(text, ")") == path->depth &&
	       text[path->depth] == '\0';
}

static bool same_path(const char *left_text, const char *right_text)
{
	struct fetch_path left, right;

	return parse_path(left_text, &left) && parse_path(right_text, &right) &&
	       left.root == right.root && left.number == right.number &&
	       strcmp(left.name, right.name) == 0 && left.depth == right.depth &&
	       memcmp(left.offsets, right.offsets, sizeof(left.offsets)) == 0;
}

/* Plain integers and arrays of them; a bit field holds only some of the value. */
static bool parse_type(const char *type, uint64_t *size, uint64_t *count)
{
	uint64_t bits;

	*size = sizeof(long);
	*count = 0;
	if (!*type)
		return true;
	if (!strchr("sux", *type++) || !take_number(&type, &bits))
		return false;
	*size = bits / 8;
	if (take_prefix(&type, "[") && !(take_number(&type, count) && take_prefix(&type, "]")))
		return false;
	return *type == '\0';
}

bool field_serves(const struct uprobe_field *field, const struct field_request *request)
{
	uint64_t size, count;

	if (!parse_type(field->type, &size, &count))
		return false;
	if (request->count ? size != request->size || count < request->count
			   : size < request->size || count)
		return false;
	return same_path(field->expression, request->expression);
}
