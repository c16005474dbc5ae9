#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/buf.h"
#include "select/search/loader.h"
#include "tests/unit/unit.h"

static bool holds_file(const struct strings *paths, const char *path)
{
	char wanted[PATH_MAX], found[PATH_MAX];

	require(realpath(path, wanted));
	vec_each(each, paths)
		if (realpath(*each, found) && strcmp(found, wanted) == 0)
			return true;
	return false;
}

static void assert_agrees_with_ldd(const char *program)
{
	AUTO(arena) arena = { 0 };
	AUTO(strings) libraries = { 0 };
	FILE *ldd = popen(arena_printf(&arena, "env -i ldd %s", program), "r");
	char line[PATH_MAX];
	size_t count = 0;

	require(ldd);
	assert_ok(loader_find_libraries(program, &(struct loader_environment){ 0 }, &arena,
					&libraries));
	while (fgets(line, sizeof(line), ldd)) {
		char *path = strchr(line, '/');

		if (path && !holds_file(&libraries, strsep(&path, " ")))
			fail_msg("%s lacks %s", program, line);
		count += path != NULL;
	}
	assert_int_equal(pclose(ldd), 0);
	assert_int_equal(libraries.count, count);
}

TEST(the_libraries_are_those_of_ldd)
{
	assert_agrees_with_ldd("/bin/sh");
	assert_agrees_with_ldd("/usr/bin/python3.11");
	assert_agrees_with_ldd("/usr/lib/postgresql/15/bin/postgres");
}

TEST(a_text_file_is_no_program)
{
	AUTO(arena) arena = { 0 };
	AUTO(strings) libraries = { 0 };

	assert_fails(loader_find_libraries("/etc/passwd", &(struct loader_environment){ 0 }, &arena,
					   &libraries),
		     ERROR_DAMAGED, "not an ELF file");
}

TEST(a_sparse_file_that_claims_millions_of_sections_is_refused)
{
	const struct {
		Elf64_Ehdr file;
		Elf64_Shdr first;
	} head = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT }, .e_shoff = sizeof(Elf64_Ehdr), },
		.first.sh_size = 2000000,
	};
	AUTO(arena) arena = { 0 };
	AUTO(strings) libraries = { 0 };
	AUTO_FD int fd = memfd_create("sparse", MFD_CLOEXEC);

	require(write(fd, &head, sizeof(head)) == sizeof(head) && ftruncate(fd, 1 << 30) == 0);
	assert_fails(loader_find_libraries(arena_printf(&arena, "/proc/self/fd/%d", fd),
					   &(struct loader_environment){ 0 }, &arena, &libraries),
		     ERROR_LIMIT, "limit of 1,048,576 sections");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_libraries_are_those_of_ldd),
		cmocka_unit_test(a_text_file_is_no_program),
		cmocka_unit_test(a_sparse_file_that_claims_millions_of_sections_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
