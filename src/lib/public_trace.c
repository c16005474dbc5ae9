#include "sdt/trace.h"
#include "trace/reader.h"

struct sdt_trace {
	struct trace_reader *reader;
	const struct trace_header *header;
	bool has_failed;
};

DEFINE_AUTO_PTR(sdt_trace, sdt_trace_close)

struct sdt_error *sdt_trace_open(const char *path, struct sdt_trace **trace)
{
	AUTO_PTR(sdt_trace) made = calloc(1, sizeof(*made));
	const struct trace_event *first;

	*trace = NULL;
	TRY_ALLOC(made);
	TRY(trace_reader_open(path, &made->reader));
	TRY(trace_reader_next(made->reader, &first));
	made->header = first->header;
	*trace = TAKE(made);
	return NULL;
}

void sdt_trace_close(struct sdt_trace *trace)
{
	if (trace)
		trace_reader_close(trace->reader);
	free(trace);
}

struct sdt_error *sdt_trace_next(struct sdt_trace *trace, const struct sdt_event **event)
{
	const struct trace_event *next = NULL;
	struct sdt_error *error = NULL;

	/* What only sdt's own analyses use, such as a declared pair, has no public type. */
	do {
		if (!trace->has_failed)
			error = trace_reader_next(trace->reader, &next);
		*event = (const struct sdt_event *)next;
	} while (*event && !sdt_event_get_type(*event));
	trace->has_failed |= error != NULL;
	return error;
}

const char *sdt_trace_host(const struct sdt_trace *trace)
{
	return trace->header->host;
}

const char *sdt_trace_kernel(const struct sdt_trace *trace)
{
	return trace->header->kernel;
}

const char *sdt_trace_arch(const struct sdt_trace *trace)
{
	return trace->header->arch;
}

const char *sdt_trace_command_line(const struct sdt_trace *trace)
{
	return trace->header->command_line;
}

uint64_t sdt_trace_start_ns(const struct sdt_trace *trace)
{
	return trace->header->start_ns;
}

uint64_t sdt_trace_wall_ns(const struct sdt_trace *trace)
{
	return trace->header->wall_ns;
}
