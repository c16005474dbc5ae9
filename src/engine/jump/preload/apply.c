/* Applies one plan to one loaded binary, none of whose code has run yet. All or nothing. */
#include "engine/jump/preload/apply.h"

#include <sys/mman.h>

#define ARCH_SHSTK_STATUS 0x5005
#define PR_GET_SHADOW_STACK_STATUS_ 74

static bool has_shadow_stack(void)
{
	uint64_t features = 0;

#if defined(__x86_64__)
	SYSCALL(SYS_arch_prctl, ARCH_SHSTK_STATUS, &features);
#else
	SYSCALL(SYS_prctl, PR_GET_SHADOW_STACK_STATUS_, &features);
#endif
	return features & 1;
}

bool object_maps(const struct dl_phdr_info *object, uint64_t address, uint32_t flags)
{
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address >= segment->p_vaddr &&
		    address <= ((segment->p_vaddr + segment->p_memsz - 1) | 4095))
			return true;
	}
	return false;
}

static char *place_of(uint64_t bias, int64_t address)
{
	return (char *)(uintptr_t)(bias + (uint64_t)address);
}

/* The code differs if another tracer has a breakpoint there, or the file has been replaced. */
static bool fits_code(const struct dl_phdr_info *object, const struct patch *patch)
{
	return object_maps(object, (uint64_t)patch->address, PF_R | PF_X) &&
	       object_maps(object, (uint64_t)patch->address + patch->before_size - 1,
			   PF_R | PF_X) &&
	       (!patch->semaphore || object_maps(object, (uint64_t)patch->semaphore, PF_W)) &&
	       same_bytes(place_of(object->dlpi_addr, patch->address), patch->before,
			  patch->before_size);
}

static char *page_of(const struct binary_plan *plan, uint64_t bias, uint32_t index)
{
	return place_of(bias, ((const int64_t *)&plan->patches[plan->patch_count])[index]);
}

void unmap_pages(const struct binary_plan *plan, uint64_t bias, uint32_t count)
{
	while (count--)
		SYSCALL(SYS_munmap, page_of(plan, bias, count), library.plans->page_size);
}

/* A kernel before 4.17 takes the address as a hint, and may map the page elsewhere. */
static bool map_pages(const struct binary_plan *plan, uint64_t bias, uint64_t ceiling)
{
	for (uint32_t i = 0; i < plan->page_count; i++) {
		char *page = page_of(plan, bias, i);
		long mapped = -1;

		if ((uintptr_t)page < ceiling)
			mapped = SYSCALL(SYS_mmap, page, library.plans->page_size,
					 PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
		if (mapped == (long)page)
			continue;
		if (mapped > 0)
			SYSCALL(SYS_munmap, mapped, library.plans->page_size);
		unmap_pages(plan, bias, i);
		return false;
	}
	return true;
}

static void write_code(char *to, const uint8_t *bytes, size_t size)
{
	copy_bytes(to, bytes, size);
	__builtin___clear_cache(to, to + size);
}

static bool write_stubs(const struct binary_plan *plan, uint64_t bias)
{
	const uint64_t entry = (uintptr_t)jump_entry;

	for (uint32_t i = 0; i < plan->patch_count; i++) {
		const struct patch *patch = &plan->patches[i];

		if (patch->stub_size)
			write_code(place_of(bias, patch->stub), patch->stub_bytes,
				   patch->stub_size);
		if (patch->is_site)
			copy_bytes(place_of(bias, patch->stub), &entry, sizeof(entry));
	}
	for (uint32_t i = 0; i < plan->page_count; i++)
		if (SYSCALL(SYS_mprotect, page_of(plan, bias, i), library.plans->page_size,
			    PROT_READ | PROT_EXEC) < 0)
			return false;
	return true;
}

/* The code stays executable throughout: a policy may forbid making it so again. */
static bool protect_code(const struct dl_phdr_info *object, int more)
{
	bool is_done = true;

	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uint64_t skew = segment->p_vaddr % library.plans->page_size;

		if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X))
			is_done &=
				SYSCALL(SYS_mprotect, object->dlpi_addr + segment->p_vaddr - skew,
					segment->p_memsz + skew, PROT_READ | PROT_EXEC | more) == 0;
	}
	return is_done;
}

enum patch_failure apply_plan(const struct binary_plan *plan, const struct dl_phdr_info *object,
			      uint64_t ceiling)
{
	const uint64_t bias = object->dlpi_addr;
	bool is_allowed;

	if (has_shadow_stack())
		return PATCH_SHADOW_STACK;
	for (uint32_t i = 0; i < plan->patch_count; i++)
		if (!fits_code(object, &plan->patches[i]))
			return PATCH_OTHER_CODE;
	if (!map_pages(plan, bias, ceiling))
		return PATCH_NO_ROOM;
	is_allowed = write_stubs(plan, bias) && protect_code(object, PROT_WRITE);
	for (uint32_t i = 0; is_allowed && i < plan->patch_count; i++) {
		const struct patch *patch = &plan->patches[i];

		write_code(place_of(bias, patch->address), patch->after, patch->after_size);
		if (patch->semaphore)
			++*(uint16_t *)place_of(bias, patch->semaphore);
	}
	protect_code(object, 0);
	if (!is_allowed)
		unmap_pages(plan, bias, plan->page_count);
	return is_allowed ? PATCH_DONE : PATCH_DENIED;
}
