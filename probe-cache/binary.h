/* A binary and the sites that its ELF notes describe. */
#pragma once

#include "base/arena.h"
#include "base/stamp.h"
#include "base/value.h"
#include "probe-cache/operand/fetch.h"

#define SITES_MAX 100000U
/* The longest provider or name. */
#define PROBE_NAME_MAX 1024U

enum arch {
	ARCH_OTHER,
	ARCH_X86_64,
	ARCH_I386,
	ARCH_AARCH64,
};

struct operand {
	const char *text; /* as in the note */
	uint32_t size;	  /* in bytes; not 1, 2, 4 or 8 for a struct or a long double */
	bool is_signed, is_float;
	bool names_whole_register; /* on x86-64, as "%rax" and not "%eax" */
	struct fetch fetch;

	/* What DWARF settles, after binary_describe(). */
	const char *name;     /* or NULL */
	bool is_enum_or_wide; /* an enum, or a pointer to wide text */
	bool has_type;
	enum value_type type;
};

/* A function or a block around a site, by the offsets of DWARF's entries. */
struct site_scope {
	uint64_t unit, die, function;
	bool is_function; /* also an inlined one */
	const struct site_scope *outer;
};

struct site {
	const char *provider, *name;
	uint64_t note_address, note_semaphore; /* as readelf -n prints them */
	uint64_t address, semaphore_address;   /* after the .stapsdt.base adjustment */
	uint64_t offset, semaphore_offset;     /* in the file; 0 for no semaphore */
	/*
	 * An earlier writable segment maps the semaphore's file page too, as lld and mold lay
	 * files out. In a process that starts after arming, the kernel raises that copy instead.
	 */
	enum semaphore_shadow {
		SHADOW_NONE,
		SHADOW_UNTIL_RELOCATED, /* RELRO then makes the copy read-only */
		SHADOW_ALWAYS,
	} shadow;
	/*
	 * It has a semaphore, and a read-only segment maps the site's file page too. In such a
	 * process the kernel raises the semaphore once, but lowers it for each of the two.
	 */
	bool is_mapped_twice;
	/* Or NULL: the function whose first instruction it is. It then has no note and no nop. */
	const char *entry;
	const char *unsafe;	  /* why the site must never be armed, or NULL */
	const char *operand_text; /* all of them, as in the note */
	struct operand *operands;
	uint8_t operand_count; /* at most OPERANDS_MAX */

	/* After binary_describe(); NULL and 0 where unknown. */
	const char *function, *file;
	uint32_t line;
	const struct site_scope *scope; /* the innermost */
};

struct binary {
	const char *path; /* for people: absolute, but it may lead nowhere or elsewhere by now */
	int fd;		  /* the file that was checked; open until binary_close() */
	struct file_id id;
	struct file_stamp stamp; /* when it was scanned */
	bool is_outdated;	 /* the file has been overwritten since */
	uint64_t first_address;	 /* that the start of the file is linked for */
	enum arch arch;
	const char *arch_name;
	uint8_t pointer_size;
	const char *build_id; /* in hex, or NULL */
	const char *version;  /* as a signature file names it, or NULL */
	struct site *sites;   /* in the order of the notes */
	size_t site_count;
	bool needs_no_functions; /* set it to spare binary_describe() the symbol tables */
	bool is_described;
	const char *debug_refusal; /* why binary_describe() passed over its DWARF, or NULL */
	struct debug_names *names; /* see dwarf/debug_names.h; NULL unless open */
	struct arena arena;
};

struct cache;

/*
 * Both give the sites of an ELF file, through the cache unless that is NULL. A file without
 * probes is no error; one that is cut short or not ELF is ERROR_DAMAGED. The second takes over
 * `fd`, also when it fails.
 */
struct sdt_error *binary_open(struct cache *cache, const char *path, struct binary **binary);
struct sdt_error *binary_open_fd(struct cache *cache, int fd, const char *path,
				 struct binary **binary);
/* Whether the file starts as ELF does. */
bool binary_is_elf(int fd);
void binary_close(struct binary *binary);
DEFINE_AUTO_PTR(binary, binary_close)

/*
 * Adds the site at the entry of an exported function, if the binary has that. `site` gives the
 * names and the text of the operands. The sites move, so call it before binary_describe().
 */
struct sdt_error *binary_add_entry(struct binary *binary, const char *function, struct site site);

/* Fills in what symbols and DWARF say of the sites, and closes them again. Later calls do nothing.
 */
struct sdt_error *binary_describe(struct binary *binary);

/*
 * Some headers note an array with its sizeof, though the operand is the array's address. That may
 * be so if no number has the size, or if the note names a register that is wider than it.
 */
static inline bool operand_may_be_array(const struct binary *binary, const struct operand *operand)
{
	if (operand->is_float || operand->is_signed)
		return false;
	return !size_is_scalar(operand->size) ||
	       (operand->size < binary->pointer_size && operand->names_whole_register);
}

/* Gives such an operand as it would be with the size of a pointer. */
struct sdt_error *binary_operand_as_pointer(struct binary *binary, const struct site *site,
					    uint8_t position, struct operand *pointer);

/*
 * Checks in the file itself that the site lies in an executable segment and holds a nop, and
 * that its semaphore lies in a writable one. Every site passes this just before it is armed.
 */
struct sdt_error *binary_check_site(const struct binary *binary, const struct site *site);
