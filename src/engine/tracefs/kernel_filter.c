#include "engine/tracefs/kernel_filter.h"

/* The kernel takes less than a page. */
#define FILTER_MAX 4000

struct sdt_error *kernel_filter_add(struct kernel_filter *filter, const struct bound_filter *bound,
				    const struct capture *capture,
				    const struct site_binding *binding)
{
	const char *fields[ARGS_MAX] = { 0 };
	AUTO(buf) test = { 0 };

	for (uint8_t i = 0; i < capture->argument_count; i++)
		if (capture->arguments[i].form == FORM_PLAIN)
			fields[i] = binding->field_names[capture->arguments[i].at.start.field];
	filter->tests_any |= bound_filter_for_kernel(bound, fields, &test);
	/* A zero may turn out to be null, which a negated test lets through. */
	for (uint8_t i = 0; i < capture->argument_count; i++)
		if (fields[i] && capture->arguments[i].checks_address &&
		    strstr(buf_text(&test), fields[i]))
			buf_printf(&test, " || %s == 0", fields[i]);
	if (!filter->site_count++)
		buf_puts(&filter->shared, buf_text(&test));
	else
		buf_puts(&filter->by_site, " || ");
	filter->differs |= strcmp(buf_text(&filter->shared), buf_text(&test)) != 0;
	buf_printf(&filter->by_site, "(" SITE_FIELD " == %u", binding->number);
	if (test.size)
		buf_printf(&filter->by_site, " && (%s)", buf_text(&test));
	buf_putc(&filter->by_site, ')');
	return buf_check(&test);
}

void kernel_filter_apply(struct kernel_filter *filter, struct lease *lease, const char *group,
			 const char *event)
{
	struct buf *text = filter->differs ? &filter->by_site : &filter->shared;
	AUTO(buf) path = { 0 };

	buf_printf(&path, "events/%s/%s/filter", group, event);
	if (filter->tests_any && text->size < FILTER_MAX && !text->failed && !path.failed)
		error_free(lease_write(lease, buf_text(&path), buf_text(text)));
	kernel_filter_release(filter);
}

void kernel_filter_release(struct kernel_filter *filter)
{
	buf_release(&filter->by_site);
	buf_release(&filter->shared);
	*filter = (struct kernel_filter){ 0 };
}
