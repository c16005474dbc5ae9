#include "stack/runtime/pythons.h"

#include "base/stamp.h"
#include "base/units.h"
#include "probe-cache/elf/elf_file.h"
#include "probe-cache/elf/exports.h"

#define CODE_SIZE_MIN (512 * KIB)
#define FILES_MAX 4096
#define EXEC_WAIT_NS (200 * NS_PER_MS)

/* For 64 bits. Python 3.13 moves some of its members between releases, and publishes where. */
#define COMMON_MEMBERS                                                                             \
	.thread_next = 8, .frame_instruction = 56, .code_file = 112, .code_name = 128,             \
	.code_lines = 136
static const struct python_layout layouts[] = {
	{ .minor = 11,
	  COMMON_MEMBERS,
	  .interpreters = 40,
	  .interpreter_threads = 16,
	  .thread_id = 152,
	  .thread_frame = 56,
	  .frame_previous = 48,
	  .frame_code = 32,
	  .frame_entry = 68,
	  .code_first_line = 72,
	  .code_instructions = 184,
	  .ascii_size = 48,
	  .compact_size = 72 },
	{ .minor = 12,
	  COMMON_MEMBERS,
	  .interpreters = 40,
	  .interpreter_threads = 72,
	  .thread_id = 136,
	  .thread_frame = 56,
	  .frame_previous = 8,
	  .frame_entry = 70,
	  .code_first_line = 68,
	  .code_instructions = 192,
	  .ascii_size = 40,
	  .compact_size = 56 },
	{ .minor = 13,
	  COMMON_MEMBERS,
	  .frame_previous = 8,
	  .frame_entry = 70,
	  .code_first_line = 68,
	  .code_instructions = 200,
	  .ascii_size = 40,
	  .compact_size = 56 },
};

/* Words of the _Py_DebugOffsets of Python 3.13, with which its _PyRuntime starts. */
enum published {
	IS_FREE_THREADED = 2,
	INTERPRETERS = 5,
	INTERPRETER_NEXT = 8,
	INTERPRETER_THREADS,
	THREAD_NEXT = 21,
	THREAD_FRAME = 23,
	THREAD_ID,
	PUBLISHED_WORDS,
};

struct known_file {
	struct python python; /* as for a program */
	uint64_t code_offset; /* in the file */
};

/* The loaded segment that has the address, or for 0 the first with code; or NULL. */
static const GElf_Phdr *segment_of(const struct elf_file *file, uint64_t address)
{
	for (const GElf_Phdr *each = file->segments; each < file->segments + file->segment_count;
	     each++)
		if (each->p_type == PT_LOAD &&
		    (address ? range_holds(each->p_vaddr, each->p_filesz, address, 1)
			     : each->p_flags & PF_X))
			return each;
	return NULL;
}

static bool read_variable(const struct elf_file *file, uint64_t address, void *to, size_t size)
{
	const GElf_Phdr *segment = address ? segment_of(file, address) : NULL;
	AUTO_PTR(sdt_error) error =
		segment ? elf_file_read(file, address - segment->p_vaddr + segment->p_offset, to,
					size)
			: NULL;

	return segment && !error;
}

/* Gives why the frames cannot be read, or NULL. Addresses in the layout are the file's own. */
static const char *read_layout(const struct elf_file *file, uint64_t runtime,
			       struct python_layout *layout)
{
	uint64_t version = 0, published[PUBLISHED_WORDS];

	if (!file->is_64)
		return "it is a 32-bit program";
	read_variable(file, file_export_address(file->fd, file->path, "Py_Version"), &version,
		      sizeof(version));
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (version >> 16 == (3U << 8 | layouts[i].minor))
			*layout = layouts[i];
	if (!layout->minor)
		return "sdt reads those of Python 3.11 to 3.13, and this is another version";
	if (layout->minor == 13) {
		if (!read_variable(file, runtime, published, sizeof(published)) ||
		    published[IS_FREE_THREADED])
			return "it is a free-threaded build";
		layout->interpreters = published[INTERPRETERS];
		layout->interpreter_next = (uint16_t)published[INTERPRETER_NEXT];
		layout->interpreter_threads = (uint16_t)published[INTERPRETER_THREADS];
		layout->thread_next = (uint16_t)published[THREAD_NEXT];
		layout->thread_frame = (uint16_t)published[THREAD_FRAME];
		layout->thread_id = (uint16_t)published[THREAD_ID];
	}
	layout->interpreters += runtime;
	return NULL;
}

/* If the file has an interpreter whose frames cannot be read, it gives the obstacle. */
static const char *examine(int fd, const char *path, const char *obstacle, struct known_file *known)
{
	AUTO(elf_file) file = { 0 };
	AUTO_PTR(sdt_error) error = elf_file_open(&file, fd, path);
	const GElf_Phdr *code = error ? NULL : segment_of(&file, 0);
	uint64_t runtime = code ? file_export_address(fd, path, "_PyRuntime") : 0;

	if (!runtime)
		return NULL;
	obstacle = obstacle ? obstacle : read_layout(&file, runtime, &known->python.layout);
	known->python.is_found = !obstacle;
	known->python.process.code_end = code->p_filesz;
	known->python.layout.interpreters -= code->p_vaddr;
	known->code_offset = code->p_offset;
	return obstacle;
}

struct python python_of_program(int fd, const char *path)
{
	struct known_file known = { 0 };

	examine(fd, path, NULL, &known);
	return known.python;
}

/* False if the process has ended. An exec maps the program before it sets these addresses. */
static bool identify(int32_t pid, struct python_process *process)
{
	uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + EXEC_WAIT_NS;
	struct proc_origin origin = { 0 };

	while (proc_origin_read(pid, &origin) && !origin.code_end &&
	       clock_ns(CLOCK_MONOTONIC) < deadline_ns)
		usleep(50);
	*process = (struct python_process){ origin.stack_start, origin.code_end };
	return origin.code_end;
}

struct sdt_error *pythons_look(struct pythons *pythons, int32_t pid, const struct mapping *mapping,
			       const char *obstacle, const struct notifier *notifier,
			       struct python *python)
{
	struct known_file *known;
	struct file_stamp stamp;

	python->is_found = false;
	if (!mapping_may_be_binary(mapping) || mapping->end - mapping->start < CODE_SIZE_MIN)
		return NULL;
	if (pythons->files.count == FILES_MAX)
		pythons_release(pythons);
	stamp = file_stamp_of_mapping(pid, mapping);
	known = strmap_get(&pythons->files, &stamp, sizeof(stamp));
	if (!known) {
		AUTO_FD int fd = -1;
		AUTO_PTR(sdt_error) gone = proc_open_mapping(pid, mapping, &fd);

		if (gone)
			return NULL;
		TRY_ALLOC(known = arena_alloc(&pythons->arena, 1, sizeof(*known)));
		obstacle = examine(fd, mapping->path, obstacle, known);
		if (obstacle)
			notify(notifier, NOTICE_WARNING,
			       "stacks in '%s' have C functions but no Python ones: %s",
			       mapping->path, obstacle);
		pythons->has_warned |= obstacle != NULL;
		pythons->newest = known->python;
		TRY(strmap_put(&pythons->files, &stamp, sizeof(stamp), known));
	}
	*python = known->python;
	python->is_found = python->is_found && identify(pid, &python->process);
	python->layout.code = mapping->start - mapping->offset + known->code_offset;
	python->layout.interpreters += python->layout.code;
	return NULL;
}

bool python_runs_in(const struct trace_frame *frame)
{
	return frame->function && strcmp(frame->function, "_PyEval_EvalFrameDefault") == 0;
}

void pythons_release(struct pythons *pythons)
{
	strmap_release(&pythons->files);
	arena_release(&pythons->arena);
}
