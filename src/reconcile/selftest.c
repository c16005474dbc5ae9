#include "reconcile/selftest.h"

#define _SDT_HAS_SEMAPHORES 1
#include <inttypes.h>
#include <stdio.h>
#include <sys/sdt.h>

#include "base/units.h"
#include "base/word.h"
#include "probe-cache/binary.h"
#include "reconcile/fetch_syntax.h"
#include "reconcile/lease/lease.h"

/* Only the kernel writes it. The note names it, so it must keep its name under LTO too. */
volatile unsigned short sdt_doctor_semaphore __attribute__((used, section(".probes")));

static __attribute__((noinline)) void fire(uint64_t value)
{
	STAP_PROBE1(sdt, doctor, value);
}

static const struct site *find_site(const struct binary *binary)
{
	for (size_t i = 0; i < binary->site_count; i++) {
		const struct site *site = &binary->sites[i];

		if (strcmp(site->provider, "sdt") == 0 && strcmp(site->name, "doctor") == 0 &&
		    site->operand_count == 1)
			return site;
	}
	return NULL;
}

static struct sdt_error *observe(struct lease *lease, const struct site *site,
				 const struct site_request *request)
{
	/* Another `sdt doctor` may fire the same probe, so each passes a value of its own. */
	uint64_t value = clock_ns(CLOCK_MONOTONIC) << 22 ^ (uint64_t)getpid();
	AUTO(buf) trace = { 0 };
	struct site_binding binding;
	char expected[64];
	const char *found;

	TRY(lease_provide(lease, request, 1, false, &binding));
	TRY(lease_enable(lease));
	if (!sdt_doctor_semaphore && site->shadow != SHADOW_ALWAYS)
		return error_hint(error_new(ERROR_FAILED, "the kernel did not raise the semaphore"),
				  "probes that a program guards with one will stay silent");
	fire(value);
	TRY(lease_read(lease, "trace", &trace));
	snprintf(expected, sizeof(expected), " %s=0x%" PRIx64, binding.field_names[0], value);
	found = strstr(buf_text(&trace), expected);
	if (found && !char_is_hex_digit(found[strlen(expected)]))
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "the hit did not arrive with its argument"),
			  "an emulator, a debugger or a noexec mount can keep probes from firing");
}

struct sdt_error *selftest_run(struct tracefs *tracefs)
{
	AUTO_PTR(binary) binary = NULL;
	struct field_request field = { .size = sizeof(uint64_t) };
	struct site_request request;
	const struct site *site;
	struct sdt_error *error;
	struct lease *lease;

	TRY(binary_open(NULL, "/proc/self/exe", &binary));
	site = find_site(binary);
	if (!site)
		return error_hint(
			error_new(ERROR_FAILED, "this sdt has lost the note of its own probe"),
			"build it again, and keep the section .note.stapsdt");
	TRY(binary_check_site(binary, site));
	if (!fetch_expression(&site->operands[0].fetch, 0, field.expression,
			      sizeof(field.expression)))
		return error_new(ERROR_FAILED, "sdt cannot fetch operands on %s",
				 binary->arch_name);
	request = (struct site_request){ .probe = "sdt:doctor",
					 .path = binary->path,
					 .fd = binary->fd,
					 .file = binary->id,
					 .offset = site->offset,
					 .semaphore_offset = site->semaphore_offset,
					 .fields = &field,
					 .field_count = 1 };
	TRY(lease_acquire(tracefs, NULL, &lease));
	error = observe(lease, site, &request);
	return error_first(error, lease_release(lease));
}
