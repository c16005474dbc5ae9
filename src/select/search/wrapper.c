/*
 * A program that is armed only once it has started loses its first hits, so it pays to guess. A
 * wrong guess costs little: the file has no wanted site, or the command never runs it. This is no
 * shell: every word that names an executable counts, wherever it stands.
 */
#include "select/search/wrapper.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#include "base/io.h"
#include "base/map.h"
#include "base/wildcard.h"
#include "base/word.h"

#define SEPARATORS " \t\r\n;&|()<>`"
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* A text whose words are still to be looked at. */
struct script {
	const char *text, *folder;
	int depth;
};

struct wrapper {
	const struct launchers *launchers;
	struct wrapped_programs *programs;
	VEC(struct script) scripts;
	struct strmap variables, files;
	size_t attempts;
	bool runs_shell;
};

static void wrapper_release(struct wrapper *wrapper)
{
	vec_free(&wrapper->scripts);
	strmap_release(&wrapper->variables);
	strmap_release(&wrapper->files);
}

static const char *variable(const struct wrapper *wrapper, const char *name)
{
	const char *value = strmap_get(&wrapper->variables, name, strlen(name));

	return value ? value : getenv(name);
}

static struct sdt_error *add_program(struct wrapper *wrapper, const char *path)
{
	struct wrapped_program program = {
		arena_strdup(&wrapper->programs->arena, path),
		{ variable(wrapper, "LD_LIBRARY_PATH"), variable(wrapper, "LD_PRELOAD") },
	};

	TRY_ALLOC(program.path);
	return vec_push(wrapper->programs, program);
}

static struct sdt_error *add_companion(struct wrapper *wrapper, const char *folder,
				       const char *companion)
{
	__attribute__((cleanup(globfree))) glob_t found = { 0 };
	AUTO(buf) pattern = { 0 };

	for (; *folder; folder++) {
		if (strchr("*?[\\", *folder))
			buf_putc(&pattern, '\\');
		buf_putc(&pattern, *folder);
	}
	buf_printf(&pattern, "/%s", companion);
	if (glob(buf_text(&pattern), 0, NULL, &found) == 0)
		TRY(add_program(wrapper, found.gl_pathv[0]));
	return buf_check(&pattern);
}

static struct sdt_error *add_companions(struct wrapper *wrapper, const char *folder,
					const char *name)
{
	vec_each(launcher, wrapper->launchers) {
		if (!wildcard_match(launcher->program, strlen(launcher->program), name,
				    strlen(name)))
			continue;
		if (launcher->file)
			TRY(add_companion(wrapper, folder, launcher->file));
		else
			wrapper->runs_shell = true;
	}
	return NULL;
}

static struct sdt_error *add_script(struct wrapper *wrapper, int fd, const char *folder, int depth)
{
	struct arena *arena = &wrapper->programs->arena;
	AUTO_FREE char *text = malloc(SCRIPT_BYTES_MAX);
	struct script script = { .folder = arena_strdup(arena, folder), .depth = depth };
	ssize_t got;

	TRY_ALLOC(text && script.folder);
	got = pread(fd, text, SCRIPT_BYTES_MAX, 0);
	TRY_ALLOC(script.text = arena_copy(arena, text, strnlen(text, got > 0 ? (size_t)got : 0)));
	if (strncmp(script.text, "#!", 2) == 0)
		script.text += 2;
	return vec_push(&wrapper->scripts, script);
}

/* Depth 0 is the command itself, 1 what its arguments name, and so on through scripts. */
static struct sdt_error *consider_file(struct wrapper *wrapper, const char *path, int depth)
{
	AUTO_FD int fd = -1;
	struct stat status;
	AUTO_PTR(sdt_error) error = io_open_regular(AT_FDCWD, path, &fd, &status);
	char magic[SELFMAG] = "", real[PATH_MAX], *name;
	struct file_id id;

	if (error || wrapper->files.count >= WRAPPED_PROGRAMS_MAX || !realpath(path, real))
		return NULL;
	id = file_id_of(&status);
	if (strmap_get(&wrapper->files, &id, sizeof(id)) || pread(fd, magic, SELFMAG, 0) < 0)
		return NULL;
	name = strrchr(real, '/');
	*name++ = '\0';
	if (memcmp(magic, ELFMAG, SELFMAG) == 0) {
		if (depth)
			TRY(add_program(wrapper, path));
		TRY(add_companions(wrapper, real, name));
	} else if (depth <= SCRIPT_DEPTH_MAX && (memcmp(magic, "#!", 2) == 0 || depth == 0 ||
						 (depth == 1 && wrapper->runs_shell))) {
		TRY(add_script(wrapper, fd, real, depth));
	} else {
		return NULL;
	}
	return strmap_put(&wrapper->files, &id, sizeof(id), wrapper);
}

static bool is_executable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

static struct sdt_error *consider_name(struct wrapper *wrapper, const struct script *script,
				       const char *name)
{
	const char *folders = variable(wrapper, "PATH") ?: DEFAULT_PATH;
	AUTO(buf) path = { 0 };

	if (strchr(name, '/') || script->depth == 0)
		TRY(consider_file(wrapper, name, script->depth + 1));
	if (strchr(name, '/')) {
		/* What is left of "$(dirname "$0")/server". */
		buf_printf(&path, "%s/%s", script->folder, name);
		return consider_file(wrapper, buf_text(&path), script->depth + 1);
	}
	for (bool more = true; more && wrapper->attempts++ < WRAPPED_ATTEMPTS_MAX;
	     more = *folders++) {
		int size = (int)strcspn(folders, ":");

		path.size = 0;
		buf_printf(&path, "%.*s%s%s", size, folders, size ? "/" : "", name);
		if (is_executable(buf_text(&path)))
			return consider_file(wrapper, buf_text(&path), script->depth + 1);
		folders += size;
	}
	return buf_check(&path);
}

static struct sdt_error *consider_word(struct wrapper *wrapper, const struct script *script,
				       const char *word)
{
	struct word name = { word, strcspn(word, "=") };

	if (!*word || ++wrapper->attempts > WRAPPED_ATTEMPTS_MAX)
		return NULL;
	if (word[name.size]) {
		char *value = arena_strdup(&wrapper->programs->arena, word + name.size + 1);

		TRY_ALLOC(value);
		if (word_is_identifier(name))
			TRY(strmap_put(&wrapper->variables, name.text, name.size, value));
		word = value;
	}
	return *word && *word != '-' ? consider_name(wrapper, script, word) : NULL;
}

/* `at` is after a '$'. Of "${NAME:-default}" the default counts if NAME is unset. */
static const char *expand(const struct wrapper *wrapper, const char *at, struct buf *out)
{
	bool braces = *at == '{';
	char name[64] = "";
	const char *value;
	size_t size = 0;

	for (at += braces; char_is_name(*at) && size + 1 < sizeof(name); at++)
		name[size++] = *at;
	value = size ? variable(wrapper, name) : NULL;
	size = braces ? strcspn(at, "}\n") : 0;
	if (value)
		buf_puts(out, value);
	else if (size > 2 && at[0] == ':')
		buf_put(out, at + 2, size - 2);
	return at + size + (braces && at[size] == '}');
}

/* Takes one word, without its quotes. With `keep_quoted`, separators in quotes belong to it. */
static const char *take_word(const struct wrapper *wrapper, const char *at, bool keep_quoted,
			     struct buf *out)
{
	bool quoted = false;

	out->size = 0;
	while (*at && *at != '\n' && (quoted || !strchr(SEPARATORS, *at)) && out->size < PATH_MAX) {
		char byte = *at++;

		if (byte == '"' || byte == '\'')
			quoted = keep_quoted && !quoted;
		else if (byte == '$')
			at = expand(wrapper, at, out);
		else if (byte == '\\' && *at == ' ')
			buf_putc(out, *at++);
		else if (byte != '\\')
			buf_putc(out, byte);
	}
	return at;
}

/* Quotes may hold a path with spaces, or a command for another shell: both are tried. */
static struct sdt_error *consider_text(struct wrapper *wrapper, struct script script)
{
	AUTO(buf) word = { 0 }, whole = { 0 };

	for (const char *at = script.text; wrapper->attempts < WRAPPED_ATTEMPTS_MAX;) {
		const char *whole_end;

		at += strspn(at, SEPARATORS);
		if (!*at)
			break;
		if (*at == '#') {
			at = strchrnul(at, '\n');
			continue;
		}
		whole_end = take_word(wrapper, at, true, &whole);
		at = take_word(wrapper, at, false, &word);
		TRY(consider_word(wrapper, &script, buf_text(&word)));
		if (whole_end != at)
			TRY(consider_word(wrapper, &script, buf_text(&whole)));
	}
	return error_first(buf_check(&word), buf_check(&whole));
}

struct sdt_error *wrapper_find_programs(const char *path, char *const *argv,
					const struct launchers *launchers,
					struct wrapped_programs *programs)
{
	AUTO(wrapper) wrapper = { .launchers = launchers, .programs = programs };

	TRY(consider_file(&wrapper, path, 0));
	for (size_t i = 1; argv && argv[0] && argv[i]; i++) {
		struct script argument = { argv[i], ".", 0 };

		if (strpbrk(argv[i], SEPARATORS "$\"'"))
			TRY(consider_text(&wrapper, argument));
		TRY(consider_word(&wrapper, &argument, argv[i]));
	}
	for (size_t i = 0; i < wrapper.scripts.count; i++)
		TRY(consider_text(&wrapper, wrapper.scripts.items[i]));
	return NULL;
}

void wrapped_programs_release(struct wrapped_programs *programs)
{
	vec_free(programs);
	arena_release(&programs->arena);
}
