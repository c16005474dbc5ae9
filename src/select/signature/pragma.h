/* The lines that start with "#pragma sdt". docs/signatures.md describes them. */
#pragma once

#include "select/signature/line.h"

/* Takes the pragma that the parser is at, without advancing. */
struct sdt_error *pragma_parse(struct pragma_scope *scope, const struct dparser *parser);

/* The kinds that have a file of their own. */
struct sdt_error *pragma_parse_pair(struct line *line);
struct sdt_error *pragma_parse_derive(struct line *line);
struct sdt_error *pragma_parse_skip(struct line *line);
struct sdt_error *pragma_parse_state(struct line *line);
struct sdt_error *pragma_parse_version(struct line *line);
struct sdt_error *pragma_parse_offsets(struct line *line);
struct sdt_error *pragma_parse_entry(struct line *line);
