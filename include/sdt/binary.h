/*
 * The probes of an ELF file. A probe, provider:name, has one or more sites.
 *
 * Example: count the sites in a program.
 *
 *	#include <sdt/binary.h>
 *	#include <stdio.h>
 *
 *	int main(int argc, char **argv)
 *	{
 *		struct sdt_binary *binary;
 *		struct sdt_error *error = sdt_binary_open(argv[argc - 1], &binary);
 *
 *		if (error) {
 *			fprintf(stderr, "%s\n", sdt_error_message(error));
 *			sdt_error_free(error);
 *			return 1;
 *		}
 *		printf("%zu sites\n", sdt_binary_site_count(binary));
 *		sdt_binary_close(binary);
 *	}
 */
#ifndef SDT_BINARY_H
#define SDT_BINARY_H

#include <stddef.h>
#include <stdint.h>

#include <sdt/error.h>

struct sdt_binary;
/* A site, and each text of a binary or a site, is valid until the binary is closed. */
struct sdt_site;

/* Reads the probes of a file. One without probes is no error. On failure, *binary is NULL. */
SDT_API struct sdt_error *sdt_binary_open(const char *path, struct sdt_binary **binary);
/* Frees the binary and its sites. Accepts NULL. */
SDT_API void sdt_binary_close(struct sdt_binary *binary);
/* Reads symbols and DWARF, to give the sites their function, file and line. */
SDT_API struct sdt_error *sdt_binary_describe(struct sdt_binary *binary);

/* The architecture that the file is for, such as "x86-64". */
SDT_API const char *sdt_binary_arch(const struct sdt_binary *binary);
/* The file's build id in hex, or NULL if it has none. */
SDT_API const char *sdt_binary_build_id(const struct sdt_binary *binary);
/* The number of sites, of all probes together. */
SDT_API size_t sdt_binary_site_count(const struct sdt_binary *binary);
/* A site, in the order of the file's notes; NULL past the last. */
SDT_API const struct sdt_site *sdt_binary_site(const struct sdt_binary *binary, size_t index);

/* The part of "provider:name" before the colon. */
SDT_API const char *sdt_site_provider(const struct sdt_site *site);
/* The part of "provider:name" after the colon. */
SDT_API const char *sdt_site_name(const struct sdt_site *site);
/* The address of the site's instruction, as `readelf -n` prints it. */
SDT_API uint64_t sdt_site_address(const struct sdt_site *site);
/* The address of its semaphore, as `readelf -n` prints it; 0 if it has none. */
SDT_API uint64_t sdt_site_semaphore(const struct sdt_site *site);
/* The offset of the site's instruction in the file. */
SDT_API uint64_t sdt_site_offset(const struct sdt_site *site);
/* The function that holds the site; NULL if unknown, and before sdt_binary_describe(). */
SDT_API const char *sdt_site_function(const struct sdt_site *site);
/* Its source file; NULL if unknown, and before sdt_binary_describe(). */
SDT_API const char *sdt_site_file(const struct sdt_site *site);
/* Its line in that file; 0 if unknown, and before sdt_binary_describe(). */
SDT_API uint32_t sdt_site_line(const struct sdt_site *site);

/* The number of values that the site passes. */
SDT_API size_t sdt_site_operand_count(const struct sdt_site *site);
/* An operand as the note spells it, such as "-4@%edi"; NULL past the last. */
SDT_API const char *sdt_site_operand(const struct sdt_site *site, size_t index);
/* Why sdt cannot fetch the operand, or NULL if it can. */
SDT_API const char *sdt_site_operand_unavailable(const struct sdt_site *site, size_t index);

#endif
