/*
 * A hit's record holds only its site and its values. Its thread, the state of its arguments and
 * its stack go before it, and only when they differ from what a reader already assumes.
 */
#include "base/float_bits.h"
#include "trace/encoder.h"

#define THREAD_LOAD 64
#define NO_TEXT "(null)"

static bool same_thread(const struct trace_thread *left, const struct trace_thread *right)
{
	/* What follows a name's NUL is usually the same too. */
	return memcmp(left, right, sizeof(*left)) == 0 ||
	       (thread_key(left) == thread_key(right) &&
		strncmp(left->comm, right->comm, COMM_SIZE) == 0);
}

/* Only other readers need this. They take one word that is not empty. */
static struct sdt_error *name_thread(struct encoder *encoder, const struct trace_thread *thread)
{
	struct trace_thread *named = &encoder->named[(uint32_t)thread->tid % NAMED_THREADS];
	char word[COMM_SIZE] = "?";

	if (same_thread(named, thread))
		return NULL;
	*named = *thread;
	for (size_t i = 0; i < COMM_SIZE - 1 && thread->comm[i]; i++)
		word[i] = thread->comm[i] > ' ' && thread->comm[i] <= '~' ? thread->comm[i] : '_';
	encoder->load += THREAD_LOAD;
	return ENCODE(encoder, RECORD_NEW_THREAD, NUMBER(thread_key(thread)), TEXT(word));
}

static struct sdt_error *switch_thread(struct encoder *encoder, uint8_t cpu,
				       const struct trace_event *event)
{
	const struct trace_thread *thread = &event->thread;
	struct encoded_context *context = &encoder->contexts[cpu];
	union record_field keys[RECORD_FIELDS_MAX] = { NUMBER(thread_key(&context->thread)),
						       NUMBER(thread_key(thread)) };
	uint32_t comm;

	*context = (struct encoded_context){ true, event->cpu, *thread };
	if (cpu == EVTR_NO_CPU)
		return ENCODE(encoder, RECORD_CONTEXT, NUMBER(event->cpu), NUMBER(thread->pid),
			      NUMBER(thread->tid), TEXT(thread->comm));
	TRY(name_thread(encoder, thread));
	TRY(evtr_writer_string(encoder->evtr, thread->comm, strnlen(thread->comm, COMM_SIZE),
			       &comm));
	return encode_tagged(encoder, RECORD_SWITCH, comm, keys);
}

static struct sdt_error *update_state(struct encoder *encoder, struct encoded_site *site,
				      uint8_t index, const struct value *value)
{
	struct argument_state *state = &site->states[index];
	bool is_null = value->state == VALUE_NULL;
	const char *reason = NULL;

	if (value->state == VALUE_UNAVAILABLE)
		reason = value->reason && *value->reason ? value->reason : "no reason is known";
	if (state->is_null == is_null && state->truncated == value->truncated &&
	    (reason && state->unavailable ? strcmp(reason, state->unavailable) == 0
					  : reason == state->unavailable))
		return NULL;
	free(state->unavailable);
	*state = (struct argument_state){ is_null, value->truncated, NULL };
	if (reason)
		TRY_ALLOC(state->unavailable = strdup(reason));
	site->unusual &= ~(1U << index);
	site->unusual |= (is_null || reason || value->truncated) << index;
	return ENCODE(encoder, RECORD_STATE, NUMBER(site->head.tag), NUMBER(index), NUMBER(is_null),
		      NUMBER(value->truncated), TEXT(reason));
}

/* The bytes of a long value that go before its hit, in pieces. */
static uint32_t size_in_pieces(const struct value *value)
{
	return likely(value->size <= SHORT_TEXT_MAX) ? 0 : value->size - EVTR_STRING_PORTABLE;
}

static struct sdt_error *encode_pieces(struct encoder *encoder, const struct trace_hit *hit)
{
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct value *value = &hit->values[i];
		uint32_t size = size_in_pieces(value);

		if (value->state != VALUE_PRESENT ||
		    !value_type_is_buffer(hit->site->arguments[i].type))
			continue;
		for (uint32_t at = 0; at < size; at += EVTR_STRING_PORTABLE)
			TRY(encode_piece(encoder, i, value->bytes + at,
					 MIN(size - at, EVTR_STRING_PORTABLE)));
	}
	return NULL;
}

static struct sdt_error *bits_of(struct encoder *encoder, enum value_type type,
				 const struct value *value, uint64_t *bits)
{
	bool is_present = value->state == VALUE_PRESENT;
	uint32_t id, skipped = size_in_pieces(value);

	if (!value_type_is_buffer(type)) {
		*bits = !is_present		    ? 0
			: value_type_is_float(type) ? float_to_bits(value->f, value_type_size(type))
						    : value->u;
		return NULL;
	}
	if (!is_present)
		TRY(evtr_writer_string(encoder->evtr, NO_TEXT, strlen(NO_TEXT), &id));
	else if (value->size <= TEXT_MAX)
		TRY(evtr_writer_string(encoder->evtr, value->size ? value->bytes + skipped : "",
				       value->size - skipped, &id));
	else
		return error_new(ERROR_LIMIT, "a text is over the limit of %d bytes", TEXT_MAX);
	*bits = id;
	return NULL;
}

struct sdt_error *encode_hit(struct encoder *encoder, const struct trace_event *event)
{
	const struct trace_hit *hit = &event->hit;
	uint8_t cpu = encoder_cpu_byte(encoder, event->cpu);
	const struct encoded_context *context = &encoder->contexts[cpu];
	struct encoded_site *site;
	struct evtr_data data;
	bool has_long_value = false;

	if (unlikely(hit->site->id >= encoder->sites.count))
		return error_new(ERROR_FAILED, "a hit of '%s' comes before its site",
				 hit->site->probe);
	site = &encoder->sites.items[hit->site->id];
	if (!context->is_known || context->cpu != event->cpu ||
	    !same_thread(&context->thread, &event->thread))
		TRY(switch_thread(encoder, cpu, event));
	data.size = 0;
	for (uint8_t i = 0; i < hit->site->argument_count; i++) {
		const struct value *value = &hit->values[i];
		uint64_t bits = 0;

		if (unlikely(value->state != VALUE_PRESENT || value->truncated ||
			     site->unusual >> i & 1))
			TRY(update_state(encoder, site, i, value));
		TRY(bits_of(encoder, hit->site->arguments[i].type, value, &bits));
		evtr_data_put(&data, bits, site->sizes[i]);
		has_long_value |= value->size > SHORT_TEXT_MAX;
	}
	evtr_data_put(&data, hit->stack_pointer, sizeof(hit->stack_pointer));
	if (hit->stack)
		TRY(encode_stack(encoder, hit->stack));
	if (unlikely(has_long_value))
		TRY(encode_pieces(encoder, hit));
	return evtr_writer_event(encoder->evtr, &site->head, cpu, &data);
}
