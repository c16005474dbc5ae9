#include "trace/records.h"

#include "evtr/layout.h"

#define WHO "cpu=%d pid=%d tid=%d comm=%s"

static const char *const formats[RECORD_HIT] = {
	[RECORD_VERSION] = "sdt_trace version=%u byte_order=%s",
	[RECORD_HEADER] = ("sdt_header sdt=%s arch=%s host=%s kernel=%s cpus=%u clock=%s start=%lu "
			   "wall=%lu part=%u command=%s"),
	[RECORD_ARGUMENT] = "sdt_argument name=%s type=%s size=%u operand=%u",
	[RECORD_SCHEMA] = "sdt_schema id=%u provider=%s name=%s arguments=%u checksum=%#x",
	[RECORD_SITE] = ("sdt_site id=%u schema=%u uses=%u binary=%s address=%#lx function=%s "
			 "file=%s line=%u late=%u"),
	[RECORD_NEW_THREAD] = EVTR_NEW_THREAD,
	[RECORD_SWITCH] = EVTR_SWITCH,
	[RECORD_CONTEXT] = "sdt_context " WHO,
	[RECORD_STATE] = "sdt_state site=%u argument=%u null=%u truncated=%u unavailable=%s",
	[RECORD_FRAME] = "sdt_frame address=%#lx function=%s offset=%#lx binary=%s",
	[RECORD_STACK] = "sdt_stack id=%lu frames=%u cut=%s",
	[RECORD_WITH_STACK] = "sdt_with_stack id=%lu",
	[RECORD_TRUE_TIME] = "sdt_true_time time=%lu",
	[RECORD_PIECE] = "sdt_piece field=%u text=%s",
	[RECORD_LOST] = "sdt_lost cpu=%d what=%s count=%lu until=%lu reason=%s",
	[RECORD_FORK] = "sdt_fork " WHO " child=%d",
	[RECORD_EXEC] = "sdt_exec " WHO " path=%s",
	[RECORD_RENAME] = "sdt_rename " WHO " old=%s",
	[RECORD_EXIT] = "sdt_exit " WHO " how=%s number=%d",
	[RECORD_NOTE] = "sdt_note warning=%u text=%s",
	[RECORD_END] = ("sdt_end hits=%lu lost_hits=%lu lost_process_events=%lu unavailable=%lu "
			"truncated=%lu cut_stacks=%lu reason=%s"),
	[RECORD_FORGET] = EVTR_FORGET,
	[RECORD_RECORDER] = "sdt_recorder engine=%s waits=%u",
	[RECORD_LATE] = "sdt_late time=%lu",
	[RECORD_THREAD_END] = "sdt_thread_end " WHO,
	[RECORD_BLOCKED] = ("sdt_blocked " WHO " since=%lu syscall=%s waker_pid=%d waker_tid=%d "
			    "waker_comm=%s"),
	[RECORD_RUNNABLE] = "sdt_runnable " WHO " since=%lu",
	[RECORD_ASLEEP] = "sdt_asleep " WHO " since=%lu syscall=%s woken_by=%s goes_on=%u",
	[RECORD_LEFT_OUT] = "sdt_left_out " WHO " since=%lu",
	[RECORD_PAIR] =
		("sdt_pair id=%u name=%s begin=%s ends=%s failing_ends=%s identity=%s key=%s "
		 "normalize=%u done=%s undone_name=%s"),
	[RECORD_RESTART] = "sdt_restart target=%s",
	[RECORD_OMITTED] = "sdt_omitted pair=%s slower_than=%lu calls=%lu total=%lu pid=%d tid=%d",
	[RECORD_LABEL] = "sdt_label value=%#lx name=%s",
	[RECORD_LABELS] = "sdt_labels id=%u count=%u flags=%u",
	[RECORD_ARGUMENT_DETAILS] = "sdt_argument_details labels=%u further=%u",
	[RECORD_LINE] = "sdt_line line=%u",
	[RECORD_SAMPLER] = "sdt_sampler hz=%u",
	[RECORD_PATH] =
		"sdt_path id=%lu caller=%lu address=%#lx function=%s offset=%#lx binary=%s line=%u",
	[RECORD_SAMPLE] = "sdt_sample " WHO " period=%lu kernel=%u path=%lu cut=%s",
	[RECORD_LOST_SAMPLES] = "sdt_lost_samples cpu=%d what=%s count=%lu until=%lu reason=%s",
	[RECORD_SECRET_WORDS] = "sdt_secret_words words=%s",
	[RECORD_STATEMENTS] = "sdt_statements arguments=%s",
	[RECORD_ROTATES] = "sdt_rotates on=%u",
	[RECORD_MATCH] = "sdt_match arguments=%s",
	[RECORD_PAIR_DETAIL] = "sdt_pair_detail name=%s value=%s",
	[RECORD_STATE_SITE] = "sdt_state_site id=%u",
};

const char *record_format(enum record_kind kind)
{
	return formats[kind];
}

enum record_kind record_kind_of(const char *format)
{
	if (format[strcspn(format, ": ")] == ':')
		return RECORD_HIT;
	for (enum record_kind kind = 0; kind < RECORD_HIT; kind++) {
		size_t size = strlen(formats[kind]);

		if (strncmp(format, formats[kind], size) == 0 &&
		    (!format[size] || format[size] == ' '))
			return kind;
	}
	return RECORD_UNKNOWN;
}

const char *loss_kind_name(enum loss_kind kind)
{
	return kind == LOSS_HITS ? "hits" : kind == LOSS_SAMPLES ? "samples" : "process_events";
}

const char *wait_kind_name(enum wait_kind kind)
{
	return kind == WAIT_BLOCKED ? "blocked" : kind == WAIT_RUNNABLE ? "runnable" : "unknown";
}

const char *wake_source_name(enum wake_source source)
{
	static const char *const names[] = { "", "timer", "network", "disk" };

	return names[source];
}

const char *exit_kind_name(enum exit_kind kind)
{
	return kind == EXIT_STATUS ? "status" : kind == EXIT_SIGNAL ? "signal" : "unknown";
}

/* FNV-1a, over the text and its NUL. */
uint32_t schema_checksum_add(uint32_t checksum, const char *text)
{
	do
		checksum = (checksum ^ (uint8_t)*text) * UINT32_C(0x01000193);
	while (*text++);
	return checksum;
}
