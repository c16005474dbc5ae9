/* The page's timeline: numbers for each call, hit and wait, for readMarks() in page/data.js. */
#pragma once

#include "export/export.h"

struct html_marks;

/* The numbers go to the output as they come, with commas between them. */
struct sdt_error *html_marks_new(const struct export_options *options, struct output_buffer *output,
				 struct html_marks **marks);
/* Accepts NULL. */
void html_marks_free(struct html_marks *marks);

/* Takes every event, selected or not. */
struct sdt_error *html_marks_put(struct html_marks *marks, const struct trace_event *event);
/* Writes the last numbers. */
struct sdt_error *html_marks_finish(struct html_marks *marks);
/* Appends the tracks and texts that the numbers stand for, as members of an open object. */
struct sdt_error *html_marks_meanings(struct html_marks *marks);
