/*
 * The benchmark's traced program. It obeys lines on standard input, and answers each with the
 * number of hits that it fired and the nanoseconds that they took.
 *
 *   ints N, string N, distinct N   N hits of two integers, of one text, of N different texts
 *   deep N                         N hits of two integers, under 16 KiB of stack
 *   idle N                         N children that only wait
 *   calls N                        N hits, as call__start and call__done in turn
 *   named N                        the same, each call with a text of its own
 *   threads N                      N threads that make 50 calls each
 *   children N                     N processes, one after another, that fire once each
 *   flood MS                       a thread for each core fires for that many milliseconds
 *   paced MS                       the same, but together at 5 million hits a second
 *   sites N                        every site of -DSITES=71, 100 or 1000, N times
 */
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* sys/sdt.h takes its instruction as one macro argument, so it can hold no comma. */
/* clang-format off */
#if NOP_SIZE == 5
#undef _SDT_NOP
#define _SDT_NOP .byte 0x0f; .4byte 0x0000441f
#elif NOP_SIZE == 10
#undef _SDT_NOP
#define _SDT_NOP .8byte 0x000000841f0f2e66; .2byte 0
#elif NOP_SIZE == 11
#undef _SDT_NOP
#define _SDT_NOP nop; .8byte 0x000000841f0f2e66; .2byte 0
#endif
/* clang-format on */

#ifdef LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_provider.h"
#endif

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short
SEMAPHORE bench_ints_semaphore, bench_string_semaphore, bench_site_semaphore;
SEMAPHORE bench_call__start_semaphore, bench_call__done_semaphore;

#define TEXT_SIZE 60
#define THREADS_MAX 4096
#define HITS_PER_THREAD 100

static atomic_bool flooding;

/* The empty asm keeps each argument in a register, where every tool can fetch it. */
__attribute__((noinline)) static void fire_ints(long first, long second)
{
	__asm__ volatile("" : "+r"(first), "+r"(second));
#ifdef LTTNG
	lttng_ust_tracepoint(bench, ints, first, second);
#else
	STAP_PROBE2(bench, ints, first, second);
#endif
}

__attribute__((noinline)) static void fire_string(const char *text)
{
	__asm__ volatile("" : "+r"(text));
	STAP_PROBE1(bench, string, text);
}

__attribute__((noinline)) static void fire_call(long number, const char *text)
{
	__asm__ volatile("" : "+r"(number), "+r"(text));
	STAP_PROBE2(bench, call__start, number, text);
	STAP_PROBE2(bench, call__done, number, text);
}

static const char *text_of(long number)
{
	static char text[TEXT_SIZE + 1];

	snprintf(text, sizeof(text), "SELECT balance FROM accounts WHERE id = %020ld", number);
	return text;
}

static long ints(long count)
{
	for (long i = 0; i < count; i++)
		fire_ints(i, i % 1000);
	return count;
}

static long deep(long count)
{
	char frame[16 * 1024];

	memset(frame, 1, sizeof(frame));
	count = ints(count);
	__asm__ volatile("" : : "r"(frame) : "memory");
	return count;
}

static long idle(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			pause();
		}
		if (child <= 0)
			abort();
	}
	return 0;
}

static long string(long count)
{
	const char *text = text_of(0);

	for (long i = 0; i < count; i++)
		fire_string(text);
	return count;
}

static long distinct(long count)
{
	for (long i = 0; i < count; i++)
		fire_string(text_of(i));
	return count;
}

static long calls(long count)
{
	for (long i = 0; i < count / 2; i++)
		fire_call(i, "call");
	return count / 2 * 2;
}

static long named(long count)
{
	for (long i = 0; i < count / 2; i++)
		fire_call(i, text_of(i));
	return count / 2 * 2;
}

static long in_threads(long count, void *(*work)(void *), long milliseconds)
{
	static pthread_t threads[THREADS_MAX];
	static long fired[THREADS_MAX];
	long total = 0;

	flooding = true;
	for (long i = 0; i < count; i++)
		if (i == THREADS_MAX || pthread_create(&threads[i], NULL, work, &fired[i]))
			abort();
	usleep(milliseconds * 1000);
	flooding = false;
	for (long i = 0; i < count; i++) {
		pthread_join(threads[i], NULL);
		total += fired[i];
	}
	return total;
}

static void *make_calls(void *fired)
{
	*(long *)fired = calls(HITS_PER_THREAD);
	return NULL;
}

static long threads(long count)
{
	return in_threads(count, make_calls, 0);
}

static void *fire_flat_out(void *fired)
{
	for (*(long *)fired = 0; flooding;)
		*(long *)fired += ints(1000);
	return NULL;
}

static long flood(long milliseconds)
{
	return in_threads(sysconf(_SC_NPROCESSORS_ONLN), fire_flat_out, milliseconds);
}

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void *fire_paced(void *fired)
{
	const long started = now(), each_ns = 200 * sysconf(_SC_NPROCESSORS_ONLN);

	for (*(long *)fired = 0; flooding; usleep(200))
		*(long *)fired += ints((now() - started) / each_ns - *(long *)fired);
	return NULL;
}

static long paced(long milliseconds)
{
	return in_threads(sysconf(_SC_NPROCESSORS_ONLN), fire_paced, milliseconds);
}

static long children(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child == 0) {
			ints(1);
			_exit(0);
		}
		if (child < 0 || waitpid(child, NULL, 0) < 0)
			abort();
	}
	return count;
}

#ifndef SITES
#define SITES 0
#endif
#define SEVEN(code) code code code code code code code
#define TEN(code) code code code code code code code code code code

static long sites(long count)
{
	for (long i = 0; i < count; i++) {
#if SITES == 71
		/* As in a large program, they lie on many pages. */
		TEN(SEVEN(STAP_PROBE1(bench, site, i); __asm__ volatile(".nops 2000");))
		STAP_PROBE1(bench, site, i);
#elif SITES == 100
		TEN(TEN(STAP_PROBE1(bench, site, i);))
#elif SITES == 1000
		TEN(TEN(TEN(STAP_PROBE1(bench, site, i);)))
#endif
	}
	return count * SITES;
}

int main(void)
{
	static const struct {
		const char *name;
		long (*run)(long count);
	} jobs[] = {
		{ "ints", ints },   { "string", string },     { "distinct", distinct },
		{ "calls", calls }, { "named", named },	      { "threads", threads },
		{ "flood", flood }, { "children", children }, { "sites", sites },
		{ "deep", deep },   { "idle", idle },	      { "paced", paced },
	};
	char line[64], *count;

	while (fgets(line, sizeof(line), stdin) && (count = strchr(line, ' '))) {
		long fired = -1, started = now();

		*count++ = '\0';
		for (size_t i = 0; i < sizeof(jobs) / sizeof(jobs[0]); i++)
			if (strcmp(line, jobs[i].name) == 0)
				fired = jobs[i].run(strtol(count, NULL, 10));
		printf("%ld %ld\n", fired, now() - started);
		fflush(stdout);
	}
	return 0;
}
