/*
 * ldd runs the program's own interpreter, which root must not do to an untrusted file, so this
 * follows the search that ld.so(8) describes. Where the loader's choice depends on the CPU, all
 * candidates are taken: arming a library that is never loaded does the command no harm.
 */
#include "select/search/loader.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/auxv.h>

#include "base/io.h"
#include "base/map.h"
#include "base/units.h"
#include "base/word.h"
#include "select/search/dynamic.h"
#include "select/search/ld_cache.h"

#define SYSTEM_FILE_MAX (16 * MIB)
#define DEFAULT_FOLDERS "/$LIB:/usr/$LIB:/usr/local/lib"

/* What $LIB may stand for. Only the right one has libraries of the program's architecture. */
static const char *const lib_folders[] = {
	"lib/x86_64-linux-gnu",
	"lib/aarch64-linux-gnu",
	"lib/i386-linux-gnu",
	"lib64",
	"lib32",
	"lib",
};

struct object {
	const char *origin;
	const struct object *parent; /* the first that needed it */
	struct dynamic dynamic;
};

struct loader {
	const struct loader_environment *environment;
	struct arena *arena;
	struct strings *libraries;
	const struct object *program;
	VEC(struct object *) objects; /* the program first */
	struct strmap names, files;   /* that are loaded */
	struct buf ld_cache;
	size_t attempts;
};

/* The search for one library. */
struct lookup {
	const struct object *parent;
	const char *name;
	bool found;
};

static void loader_release(struct loader *loader)
{
	vec_free(&loader->objects);
	strmap_release(&loader->names);
	strmap_release(&loader->files);
	buf_release(&loader->ld_cache);
}

static struct sdt_error *add_object(struct loader *loader, const char *path, struct object *object,
				    struct file_id id)
{
	const char *soname = object->dynamic.soname;
	char *copy = arena_strdup(loader->arena, path);

	TRY_ALLOC(copy);
	if (loader->objects.count > LIBRARIES_MAX)
		return error_new(ERROR_LIMIT, "its libraries are over the limit of %d",
				 LIBRARIES_MAX);

	object->origin = dirname(copy);
	if (soname)
		TRY(strmap_put(&loader->names, soname, strlen(soname), object));
	TRY(strmap_put(&loader->files, &id, sizeof(id), object));
	return vec_push(&loader->objects, object);
}

static struct sdt_error *count_attempt(struct loader *loader)
{
	if (++loader->attempts > LIBRARY_ATTEMPTS_MAX)
		return error_new(ERROR_LIMIT,
				 "the search for its libraries is over the limit of %d "
				 "files",
				 LIBRARY_ATTEMPTS_MAX);
	return NULL;
}

static struct sdt_error *try_file(struct loader *loader, struct lookup *lookup, const char *path)
{
	const struct dynamic *program = &loader->program->dynamic;
	struct object object = { .parent = lookup->parent }, *kept;
	AUTO_FD int fd = -1;
	struct stat status;
	AUTO_PTR(sdt_error) error = io_open_regular(AT_FDCWD, path, &fd, &status);
	struct file_id id;

	TRY(count_attempt(loader));
	if (error)
		return NULL;
	id = file_id_of(&status);
	if (strmap_get(&loader->files, &id, sizeof(id))) {
		lookup->found = true;
		return NULL;
	}
	error = dynamic_read(fd, path, loader->arena, &object.dynamic);
	if (error)
		return error->kind == ERROR_DAMAGED ? NULL : TAKE(error);
	if (object.dynamic.class != program->class || object.dynamic.machine != program->machine ||
	    object.dynamic.byte_order != program->byte_order)
		return NULL;
	lookup->found = true;
	TRY_ALLOC(path = arena_strdup(loader->arena, path));
	TRY(vec_push(loader->libraries, path));
	TRY_ALLOC(kept = arena_alloc(loader->arena, 1, sizeof(*kept)));
	*kept = object;
	return add_object(loader, path, kept, id);
}

/* Passes "$NAME" or "${NAME}" at the start of the text. */
static bool take_variable(struct word *text, const char *name)
{
	size_t size = strlen(name), braces = text->size > 1 && text->text[1] == '{';
	size_t end = 1 + braces + size;

	if (*text->text != '$' || text->size < end + braces ||
	    memcmp(text->text + 1 + braces, name, size) != 0)
		return false;
	if (braces ? text->text[end] != '}' : end < text->size && char_is_name(text->text[end]))
		return false;
	*text = (struct word){ text->text + end + braces, text->size - end - braces };
	return true;
}

/* Returns whether $LIB was in it. */
static bool expand(struct word text, const char *origin, const char *lib, struct buf *out)
{
	const char *platform = (const char *)getauxval(AT_PLATFORM);
	bool has_lib = false;

	out->size = 0;
	while (text.size && out->size < PATH_MAX) {
		if (take_variable(&text, "ORIGIN")) {
			buf_puts(out, origin);
		} else if (take_variable(&text, "PLATFORM")) {
			buf_puts(out, platform ? platform : "");
		} else if (take_variable(&text, "LIB")) {
			buf_puts(out, lib);
			has_lib = true;
		} else {
			buf_putc(out, *text.text++);
			text.size--;
		}
	}
	return has_lib;
}

static struct sdt_error *try_folder(struct loader *loader, struct lookup *lookup,
				    const char *folder)
{
	static const char *const variants[] = { "glibc-hwcaps/x86-64-v4/",
						"glibc-hwcaps/x86-64-v3/",
						"glibc-hwcaps/x86-64-v2/", "" };
	AUTO(buf) path = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
		path.size = 0;
		lookup->found = false;
		buf_printf(&path, "%s/%s%s", *folder ? folder : ".", variants[i], lookup->name);
		TRY(try_file(loader, lookup, buf_text(&path)));
	}
	return buf_check(&path);
}

/* `place` is a folder, or the library's own path; $ORIGIN in it is that of `owner`. */
static struct sdt_error *try_place(struct loader *loader, struct lookup *lookup,
				   const struct object *owner, struct word place, bool is_folder)
{
	AUTO(buf) path = { 0 };
	bool has_lib = true;

	for (size_t i = 0; i < ARRAY_SIZE(lib_folders) && has_lib && !lookup->found; i++) {
		has_lib = expand(place, owner->origin, lib_folders[i], &path);
		TRY((is_folder ? try_folder : try_file)(loader, lookup, buf_text(&path)));
	}
	return buf_check(&path);
}

static struct sdt_error *try_folders(struct loader *loader, struct lookup *lookup,
				     const struct object *owner, const char *list)
{
	for (bool more = list && *list; more && !lookup->found; more = *list++) {
		struct word folder = { list, strcspn(list, ":;") };

		TRY(try_place(loader, lookup, owner, folder, true));
		list += folder.size;
	}
	return NULL;
}

static struct sdt_error *try_cache(struct loader *loader, struct lookup *lookup)
{
	struct ld_cache_entry entry;

	for (uint32_t at = 0;
	     !lookup->found && ld_cache_next(&loader->ld_cache, lookup->name, &at, &entry);) {
		TRY(try_file(loader, lookup, entry.path));
		lookup->found &= !entry.is_variant;
	}
	return NULL;
}

static struct sdt_error *load(struct loader *loader, const struct object *parent, const char *name)
{
	const struct object *program = loader->program;
	struct lookup lookup = { parent, name, false };
	const char *runpath = parent->dynamic.runpath;

	if (strmap_get(&loader->names, name, strlen(name)))
		return NULL;
	if (strchr(name, '/'))
		return try_place(loader, &lookup, parent, word_of(name), false);
	/* RPATH is inherited, RUNPATH is not; and an object with both has only RUNPATH. */
	for (const struct object *up = runpath ? NULL : parent; up; up = up->parent)
		if (!up->dynamic.runpath)
			TRY(try_folders(loader, &lookup, up, up->dynamic.rpath));
	TRY(try_folders(loader, &lookup, program, loader->environment->library_path));
	TRY(try_folders(loader, &lookup, parent, runpath));
	TRY(try_cache(loader, &lookup));
	TRY(try_folders(loader, &lookup, program, DEFAULT_FOLDERS));
	return lookup.found ? strmap_put(&loader->names, name, strlen(name), loader) : NULL;
}

static struct sdt_error *preload(struct loader *loader, const char *list)
{
	char *rest;

	TRY_ALLOC(rest = arena_strdup(loader->arena, list ? list : ""));
	for (const char *name; (name = strsep(&rest, ": \t\n"));)
		if (*name)
			TRY(load(loader, loader->program, name));
	return NULL;
}

static struct sdt_error *load_all(struct loader *loader)
{
	const struct object *program = loader->program;
	AUTO(buf) preloads = { 0 };

	if (!program->dynamic.interpreter && !program->dynamic.needed_count)
		return NULL;
	error_free(io_read_file(AT_FDCWD, LD_CACHE_PATH, SYSTEM_FILE_MAX, &loader->ld_cache));
	error_free(io_read_file(AT_FDCWD, "/etc/ld.so.preload", SYSTEM_FILE_MAX, &preloads));
	if (program->dynamic.interpreter)
		TRY(load(loader, program, program->dynamic.interpreter));
	TRY(preload(loader, loader->environment->preload));
	TRY(preload(loader, buf_text(&preloads)));
	for (size_t i = 0; i < loader->objects.count; i++) {
		const struct object *object = loader->objects.items[i];

		for (size_t needed = 0; needed < object->dynamic.needed_count; needed++)
			TRY(load(loader, object, object->dynamic.needed[needed]));
	}
	return NULL;
}

struct sdt_error *loader_find_libraries(const char *program,
					const struct loader_environment *environment,
					struct arena *arena, struct strings *libraries)
{
	struct object object = { 0 };
	AUTO(loader) loader = { .environment = environment,
				.program = &object,
				.arena = arena,
				.libraries = libraries };
	/* The program's $ORIGIN is where it really is; a library's, where it was found. */
	AUTO_FREE char *real = realpath(program, NULL);
	AUTO_FD int fd = -1;
	struct stat status;

	TRY(io_open_regular(AT_FDCWD, program, &fd, &status));
	TRY(dynamic_read(fd, program, arena, &object.dynamic));
	TRY(add_object(&loader, real ? real : program, &object, file_id_of(&status)));
	return load_all(&loader);
}
