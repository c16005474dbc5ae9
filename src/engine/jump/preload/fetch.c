/* Reads a hit's arguments as the table of fetches says. The BPF program has the same rules. */
#include <sys/uio.h>

#include "engine/jump/preload/preload.h"

#define PAGE_BYTES 4096U /* the smallest page; the edges of larger ones are among its edges */
#define KERNEL_ADDRESS_BIT (1ULL << 55)
/* Most texts end within this, and the kernel copies it as quickly as one byte. */
#define FIRST_PIECE 256U

struct fetcher {
	const struct site_fetches *site;
	const uint64_t *registers;
	int32_t tid;
	char *record;
	uint32_t size; /* of the record so far */
};

static inline uint64_t at_most(uint64_t number, uint64_t limit)
{
	return number < limit ? number : limit;
}

/*
 * Only the kernel can read safely: at any moment, a thread or a signal handler may unmap the page,
 * or another process truncate its file.
 */
bool read_own_memory(int32_t tid, void *to, uint64_t address, uint32_t size)
{
	struct iovec local = { to, size }, remote = { (void *)(uintptr_t)address, size };

	return SYSCALL(SYS_process_vm_readv, tid, &local, 1, &remote, 1) == size;
}

/* The stack is there for certain from the saved registers to the end of their page. */
static bool can_read_directly(const struct fetcher *fetcher, uint64_t address, uint32_t size)
{
	uint64_t first = (uintptr_t)fetcher->registers;
	uint64_t end = ((uintptr_t)&fetcher->registers[FETCH_SP] | (PAGE_BYTES - 1)) + 1;

	return address >= first && address < end && size <= end - address;
}

static bool read_memory(const struct fetcher *fetcher, void *to, uint64_t address, uint32_t size)
{
	if (!can_read_directly(fetcher, address, size))
		return read_own_memory(fetcher->tid, to, address, size);
	copy_bytes(to, (const void *)(uintptr_t)address, size);
	return true;
}

static inline uint64_t register_of(const struct fetcher *fetcher, uint8_t number)
{
	return number == NO_REGISTER ? 0 : fetcher->registers[number];
}

static uint64_t cut_bits(uint64_t bits, struct bit_field field)
{
	bits <<= field.left & 63;
	return field.is_signed ? (uint64_t)((int64_t)bits >> (field.right & 63))
			       : bits >> (field.right & 63);
}

/* Finds the entry's number, or its buffer's address. */
static enum fetch_failure follow_steps(const struct fetcher *fetcher,
				       const struct fetch_entry *entry, uint64_t *found)
{
	uint64_t number = register_of(fetcher, entry->base) >> entry->shift;

	number += entry->scale * cut_bits(register_of(fetcher, entry->index), entry->index_bits);
	number = (number + entry->constant) & entry->mask;
	for (uint8_t i = 0; i < entry->step_count; i++) {
		const struct fetch_step *step = &entry->steps[i];
		uint64_t next = 0;

		if (!number && step->if_zero)
			return step->if_zero;
		number += (uint64_t)(int64_t)step->offset;
		if (!step->size)
			break;
		if (!read_memory(fetcher, &next, number, step->size))
			return FAILURE_UNREADABLE;
		number = next;
	}
	*found = number;
	return FAILURE_NONE;
}

static inline bool has_zero_byte(uint64_t word)
{
	return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

static inline bool ends_text(const char *element, uint8_t unit)
{
	return !element[0] && same_bytes(element, "\0\0\0", unit);
}

/* Gives the size of a text, or -1. One that runs to the end of its mapping ends there. */
static int64_t copy_text(const struct fetcher *fetcher, const struct fetch_entry *entry,
			 uint64_t address)
{
	char *to = fetcher->record + fetcher->size;
	uint32_t copied = 0, size = 0;

	while (copied < entry->size) {
		uint32_t piece = PAGE_BYTES - (address + copied) % PAGE_BYTES;

		piece = (uint32_t)at_most(at_most(piece, entry->size - copied),
					  copied ? PAGE_BYTES : FIRST_PIECE);
		if (!read_memory(fetcher, to + copied, address + copied, piece))
			return size ? (int64_t)size : -1;
		copied += piece;
		while (size + sizeof(any_word) <= copied &&
		       !has_zero_byte(*(any_word *)(to + size)))
			size += sizeof(any_word);
		for (; size + entry->unit <= copied; size += entry->unit)
			if (ends_text(to + size, entry->unit))
				return size;
	}
	return size;
}

/* Appends the buffer at the address in `word`, and leaves its place and size there. */
static enum fetch_failure fetch_buffer(struct fetcher *fetcher, const struct fetch_entry *entry,
				       uint64_t *word)
{
	uint64_t address = *word, size = entry->size;

	if (entry->form == FETCH_FORM_COUNTED_RUN) {
		enum fetch_failure failure =
			follow_steps(fetcher, &fetcher->site->entries[entry->counter], &size);

		if (failure)
			return failure;
		size = cut_bits(size, entry->counter_bits);
		if (entry->counter_bits.is_signed && (int64_t)size < 0)
			return FAILURE_NEGATIVE_SIZE;
		size = at_most(size, COPY_MAX) * entry->unit;
	}
	if (size && (address < PAGE_BYTES || address & KERNEL_ADDRESS_BIT))
		return FAILURE_NO_ADDRESS;
	if (entry->form == FETCH_FORM_TEXT) {
		size = (uint64_t)copy_text(fetcher, entry, address);
		if ((int64_t)size < 0)
			return FAILURE_UNREADABLE;
	} else if (size && !read_memory(fetcher, fetcher->record + fetcher->size, address,
					(uint32_t)at_most(size, entry->limit))) {
		return FAILURE_UNREADABLE;
	}
	*word = fetcher->size | size << 32;
	fetcher->size += (uint32_t)at_most(size, entry->limit);
	return FAILURE_NONE;
}

static enum fetch_failure fetch_argument(struct fetcher *fetcher, const struct fetch_entry *entry,
					 uint64_t *word)
{
	enum fetch_failure failure = entry->form == FETCH_FORM_UNAVAILABLE
					     ? FAILURE_UNAVAILABLE
					     : follow_steps(fetcher, entry, word);

	return failure || entry->form == FETCH_FORM_NUMBER ? failure
							   : fetch_buffer(fetcher, entry, word);
}

uint32_t fetch_arguments(const struct site_fetches *site, const uint64_t *registers,
			 struct hit_record *record, int32_t tid)
{
	struct fetcher fetcher = { site, registers, tid, (char *)record, words_end(site) };

	for (uint8_t i = 0; i < site->argument_count; i++) {
		uint64_t word = 0;
		enum fetch_failure failure = fetch_argument(&fetcher, &site->entries[i], &word);

		record->words[i] = failure ? failure : word;
		record->head.failed |= (uint16_t)(!!failure << i);
	}
	return fetcher.size;
}
