/*
 * What `sdt report` and `sdt why` say, and the flame graphs, as JSON for the page. Each function
 * appends members to an open object, with a comma before each. page/data.js has their types.
 */
#pragma once

#include "export/profile.h"
#include "views/why/why.h"

struct sdt_error *html_report(const struct export_options *options, struct report *report,
			      struct output_buffer *output);
struct sdt_error *html_why(const struct export_options *options, struct why *why,
			   struct output_buffer *output);
struct sdt_error *html_flame(const char *member, const struct profile_node *root,
			     struct output_buffer *output);
/* A list whose items are in a buffer. */
struct sdt_error *html_list(const char *member, const struct buf *items,
			    struct output_buffer *output);
