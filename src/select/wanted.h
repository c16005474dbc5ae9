/* A site that the user wants, with the name and type of each argument. */
#pragma once

#include "base/notice.h"
#include "probe-cache/binary.h"
#include "select/reading.h"
#include "select/signature/signature.h"

/* A member of the struct that an argument is, or points to. */
struct offered_member {
	const char *name;
	const char *type; /* as in a spec; of a struct or a pointer to one, as in C */
};

struct wanted_argument {
	const char *name; /* unique within the site */
	/* TYPE_BYTES without a length is the operand's own bytes: a struct passed by value. */
	enum value_type type;
	const struct labels *labels;	  /* or NULL */
	uint8_t position;		  /* of its operand, or NO_POSITION */
	int8_t length_position;		  /* of the operand that holds the buffer's length, or -1 */
	struct reading reading;		  /* all that an engine needs, with the type */
	const struct spec_argument *item; /* that asked for it, or NULL */

	/* After resolve_members(). The list ends with a NULL name, and may itself be NULL. */
	const struct offered_member *members;
	bool is_pointer;
};

struct wanted_site {
	struct binary *binary;
	struct site *site;
	const struct signatures *signatures; /* or NULL */
	const char *probe;		     /* "provider:name", as in the note */
	struct wanted_argument *arguments;   /* without the dropped ones; at most ARGS_MAX */
	uint8_t argument_count;
	const char *silence_hint; /* what makes the probe fire, if it needs telling; or NULL */
	const char *code_hint; /* if its hits name compiled code: what names older code; or NULL */
	const struct remark *warning; /* a known fault of the probe itself, or NULL */
};

/*
 * Names and types a site's arguments from the first of: the specs, the signatures, DWARF, the
 * note. Calls binary_describe(). `specs` may be NULL. Texts live as long as the inputs and the
 * binary do.
 */
struct sdt_error *wanted_site_make(struct binary *binary, struct site *site,
				   const struct specs *specs, const struct signatures *signatures,
				   const struct notifier *notifier, struct wanted_site *wanted);

/*
 * What a "state" line reads in a process, as a site of that probe with no operands of its own.
 * `armed` is a true site of the probe.
 */
struct sdt_error *wanted_state_make(const struct wanted_site *armed, const struct spec *spec,
				    const struct notifier *notifier, struct wanted_site *wanted);
