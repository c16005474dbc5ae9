#include "cli/complete_probes.h"

#include "base/map.h"
#include "base/proc.h"
#include "probe-cache/cache/cache.h"
#include "select/signature/signature.h"
#include "trace/reader.h"

/* Sites come first in a trace, but for late ones, which are not worth a wait at the prompt. */
#define TRACE_EVENTS_MAX 200000

struct suggester {
	probe_visitor *visit;
	void *context;
	struct strmap seen;
	struct buf probe;
};

static void suggester_release(struct suggester *suggester)
{
	strmap_release(&suggester->seen);
	buf_release(&suggester->probe);
}

/* Always false: as a test for the cache, it wants to see every probe and to find no binary. */
static bool suggest(void *context, const char *provider, const char *name)
{
	struct suggester *suggester = context;
	struct buf *probe = &suggester->probe;

	probe->size = 0;
	buf_printf(probe, "%s:%s", provider, name);
	if (probe->failed || strmap_get(&suggester->seen, probe->data, probe->size))
		return false;
	error_free(strmap_put(&suggester->seen, probe->data, probe->size, suggester));
	suggester->visit(suggester->context, buf_text(probe));
	return false;
}

static void suggest_sites(struct suggester *suggester, const struct binary *binary)
{
	for (size_t i = 0; i < binary->site_count; i++)
		suggest(suggester, binary->sites[i].provider, binary->sites[i].name);
}

static struct sdt_error *from_file(struct suggester *suggester, const char *path)
{
	AUTO_PTR(binary) binary = NULL;

	TRY(binary_open(NULL, path, &binary));
	suggest_sites(suggester, binary);
	return NULL;
}

static struct sdt_error *from_mapping(struct suggester *suggester, int32_t pid,
				      const struct mapping *mapping)
{
	AUTO_PTR(binary) binary = NULL;
	int fd;

	TRY(proc_open_mapping(pid, mapping, &fd));
	TRY(binary_open_fd(NULL, fd, mapping->path, &binary));
	suggest_sites(suggester, binary);
	return NULL;
}

static struct sdt_error *from_process(struct suggester *suggester, int32_t pid)
{
	AUTO(mappings) mappings = { 0 };

	TRY(proc_read_mappings(pid, &mappings));
	vec_each(mapping, &mappings)
		if (mapping->executable && mapping->file.inode)
			error_free(from_mapping(suggester, pid, mapping));
	return NULL;
}

static struct sdt_error *from_trace(struct suggester *suggester, const char *path)
{
	AUTO_PTR(trace_reader) reader = NULL;
	const struct trace_event *event;
	struct stat status;

	/* A pipe would hold up the prompt, and lose what was read from it. */
	if (strcmp(path, "-") == 0 || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	TRY(trace_reader_open(path, &reader));
	for (int i = 0; i < TRACE_EVENTS_MAX; i++) {
		TRY(trace_reader_next(reader, &event));
		if (!event)
			break;
		if (event->type == TRACE_SITE)
			suggest(suggester, event->site->provider, event->site->name);
	}
	return NULL;
}

static struct sdt_error *from_all_known(struct suggester *suggester)
{
	AUTO_PTR(signatures) signatures = NULL;
	AUTO_PTR(cache) cache = NULL;
	AUTO(strings) none = { 0 };
	AUTO(arena) arena = { 0 };
	const struct signature *signature;

	TRY(signatures_load(&none, &signatures));
	for (size_t i = 0; (signature = signatures_built_in(signatures, i)); i++)
		suggest(suggester, signature->provider, signature->name);
	TRY(cache_open(&cache));
	return cache_find(cache, suggest, suggester, &arena, &none);
}

struct sdt_error *probes_suggest(const struct probe_sources *sources, probe_visitor *visit,
				 void *context)
{
	AUTO(suggester) suggester = { .visit = visit, .context = context };

	if (!sources->trace && !sources->pids && !sources->binaries.count)
		return from_all_known(&suggester);
	if (sources->trace)
		error_free(from_trace(&suggester, sources->trace));
	for (const char *pid = sources->pids; pid;
	     pid = strchr(pid, ',') ? strchr(pid, ',') + 1 : NULL)
		error_free(from_process(&suggester, (int32_t)strtol(pid, NULL, 10)));
	vec_each(path, &sources->binaries)
		error_free(from_file(&suggester, *path));
	return NULL;
}
