/* What signature files declare. They are DTrace provider files, with pragmas of sdt's own. */
#pragma once

#include "base/pair.h"
#include "select/signature/rule.h"

#define PROVIDER_FILE_MAX (4 << 20)
#define PRAGMAS_MAX 1024
/* Declarations of one probe: versions of a program differ in their arguments. */
#define OVERLOADS_MAX 64
/* The arguments in a pair's identity or key. */
#define PAIR_NAMES_MAX 4
/* The parameters of a function that every architecture passes in registers. */
#define ENTRY_ARGUMENTS_MAX 6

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
	bool was_passed_over;	/* at some site, which the user has been told */
};

/* What a user should know of some probes. */
struct remark {
	enum remark_kind {
		REMARK_HINT,	/* said after the recording, if the probe was silent */
		REMARK_WARNING, /* said before it */
		REMARK_MISSING, /* said if the target has the provider, but not the probe */
		REMARK_CODE, /* its hits name compiled code; the text is a command that names older
				code */
	} kind;
	struct word probes;   /* a glob of probe_key() */
	struct word binaries; /* a glob of the path */
	const char *symbol;   /* that the binary must have, or NULL */
	const char *text;
	/* A probe that makes a warning needless, or NULL. */
	const char *unless_provider, *unless_name;
};

/* A name in a pragma, whose spelling can be checked only once the binaries are known. */
struct mention {
	enum mention_kind {
		MENTION_PROBE,
		MENTION_ARGUMENT,
	} kind;
	const char *pragma, *name, *file;
	uint32_t line;
};

/* A program that runs or loads a file which nothing in it names. */
struct launcher {
	const char *program; /* a glob of its name */
	const char *file;    /* a glob, from the program's folder; NULL if it is a shell */
};

DEFINE_LIST(launchers, struct launcher)

/* A binary is of this version if its constants hold the text. */
struct version {
	const char *name, *text;
	const char *symbol; /* as in a remark */
};

struct named_offset {
	const char *name;
	int64_t value;
	const char *symbol;
};

/* A site of the probe at the first instruction of an exported function. */
struct entry {
	const struct signature *signature;
	const char *function;
};

struct declarations {
	VEC(struct signature *) probes; /* the first declaration of each */
	struct strmap by_key;		/* the same, by probe_key() */
	VEC(struct remark) remarks;
	VEC(struct trace_pair) pairs;
	VEC(struct mention) mentions;
	VEC(struct version) versions;
	VEC(struct named_offset) offsets;
	VEC(struct entry) entries;
	VEC(struct rule *) rules;
	struct specs further; /* probes, with the arguments that expressions add to them */
	struct strings further_symbols; /* for each of those, as in a remark */
};

struct preset {
	const char *name, *description, *file;
	struct specs probes; /* to record */
	bool wants_waits, wants_samples;
	bool is_fallback;	      /* it chooses itself only if no other does */
	struct declarations declared; /* they apply only if it is chosen */
	bool is_chosen;
};

/* What some files declare. All zeros is an empty set. */
struct providers {
	struct declarations declared; /* outside any preset */
	VEC(struct preset *) presets;
	struct strings secrets; /* the words after which a statement is masked */
	struct launchers launchers;
	size_t pragma_count;
	struct arena arena;
};

/* Adds what one file declares. `name` is for messages. */
struct sdt_error *providers_parse(struct providers *providers, const char *name, const char *text,
				  size_t size);
void providers_release(struct providers *providers);
