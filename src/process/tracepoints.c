#include "process/tracepoints.h"

/* CLONE_INTO_CGROUP, which older headers lack. */
#define FLAG_INTO_CGROUP (UINT64_C(1) << 33)

static struct sdt_error *find_field(const struct format *format, const char *name,
				    struct format_field *field)
{
	return name ? format_find(format, name, sizeof(uint32_t), field) : NULL;
}

static struct sdt_error *find(const struct tracefs *tracefs, enum tracepoint_kind kind,
			      struct tracepoint *found)
{
	static const struct {
		const char *group, *event, *pid, *clone_flags, *hierarchy, *path;
	} names[] = {
		[TRACEPOINT_NEW_TASK] = { "task", "task_newtask", "pid", "clone_flags", NULL,
					  NULL },
		[TRACEPOINT_CGROUP_MOVE] = { "cgroup", "cgroup_attach_task", "pid", NULL,
					     "dst_root", "dst_path" },
		[TRACEPOINT_CGROUP_NEW] = { "cgroup", "cgroup_mkdir", NULL, NULL, "root", "path" },
	};
	AUTO(format) format = { 0 };

	TRY(format_read(tracefs, names[kind].group, names[kind].event, &format));
	found->id = format.id;
	TRY(find_field(&format, names[kind].pid, &found->pid));
	TRY(find_field(&format, names[kind].clone_flags, &found->clone_flags));
	TRY(find_field(&format, names[kind].hierarchy, &found->hierarchy));
	return find_field(&format, names[kind].path, &found->path);
}

struct sdt_error *tracepoints_find(const struct tracefs *tracefs, bool cgroups,
				   bool in_pid_namespace, struct tracepoint found[TRACEPOINT_COUNT])
{
	for (enum tracepoint_kind kind = 0; kind < TRACEPOINT_COUNT; kind++)
		if (cgroups || (in_pid_namespace && kind == TRACEPOINT_NEW_TASK))
			TRY(find(tracefs, kind, &found[kind]));
	return NULL;
}

static uint64_t number_at(struct cursor raw, struct format_field field)
{
	cursor_bytes(&raw, field.offset);
	return field.size == sizeof(uint64_t) ? cursor_u64(&raw) : cursor_u32(&raw);
}

/* The field of a text has the text's offset in its lower half. */
static struct traced_cgroup cgroup_in(struct cursor raw, const struct tracepoint *tracepoint)
{
	struct cursor text = raw;
	const char *path;

	cursor_bytes(&text, number_at(raw, tracepoint->path) & UINT16_MAX);
	path = cursor_string(&text);
	return (struct traced_cgroup){ (int32_t)number_at(raw, tracepoint->hierarchy),
				       path ? path : "" };
}

void tracepoints_parse(const struct tracepoint found[TRACEPOINT_COUNT], struct cursor raw,
		       struct task_event *event)
{
	struct cursor header = raw;
	uint16_t id = cursor_u16(&header);
	const struct tracepoint *task = &found[TRACEPOINT_NEW_TASK];
	const struct tracepoint *move = &found[TRACEPOINT_CGROUP_MOVE];

	if (id == task->id) {
		event->type = TASK_BIRTH;
		event->birth.global_id = (int32_t)number_at(raw, task->pid);
		event->birth.has_own_cgroup = number_at(raw, task->clone_flags) & FLAG_INTO_CGROUP;
	} else if (id == move->id) {
		event->type = TASK_MOVE;
		event->cgroup.global_id = (int32_t)number_at(raw, move->pid);
		event->cgroup.where = cgroup_in(raw, move);
	} else {
		event->type = TASK_NEW_CGROUP;
		event->cgroup.where = cgroup_in(raw, &found[TRACEPOINT_CGROUP_NEW]);
	}
}
