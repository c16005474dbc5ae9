/* What DTrace provider files declare. */
#pragma once

#include "select/signature/declaration.h"
#include "select/spec/spec.h"

#define PROVIDER_FILE_MAX (4 << 20)
#define REMARKS_MAX 256
/* Declarations of one probe: versions of a program differ in their arguments. */
#define OVERLOADS_MAX 64

struct parameter {
	const char *name; /* or NULL */
	struct ctype type;
	int8_t length_position; /* "char name[length]": of the parameter `length`; else -1 */
};

struct signature {
	const char *provider, *name;
	const struct parameter *parameters;
	uint8_t parameter_count;
	const char *file;
	uint32_t line;
	struct signature *next; /* a later declaration of the same probe */
};

/* What a user should know of some probes. */
struct remark {
	bool is_warning;      /* said before the recording; else after it, if a probe was silent */
	struct word probes;   /* a glob of probe_key() */
	struct word binaries; /* a glob of the path */
	const char *text;
	/* A probe that makes a warning needless, or NULL. */
	const char *unless_provider, *unless_name;
};

/* All zeros is an empty set. */
struct providers {
	VEC(struct signature *) probes; /* the first declaration of each */
	struct strmap by_key;		/* the same, by probe_key() */
	VEC(struct remark) remarks;
	struct arena arena;
};

/* Adds what one file declares. `name` is for messages. */
struct sdt_error *providers_parse(struct providers *providers, const char *name, const char *text,
				  size_t size);
void providers_release(struct providers *providers);
