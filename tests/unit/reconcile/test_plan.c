#include "tests/unit/unit.h"

#include <stdio.h>

#include "reconcile/plan.h"

#define REQUESTS_MAX 8
#define EVENTS_MAX 8
#define ENTRIES_MAX 3

static const struct field_request two_fields[] = { { "%di", .size = 4 }, { "%si", .size = 8 } };

/* Files are named /1, /2, ... after their inodes. */
struct world {
	struct site_request requests[REQUESTS_MAX];
	size_t count;
	struct uprobe_table table;
	struct candidates candidates;
	struct file_id files[EVENTS_MAX][ENTRIES_MAX];
	struct plan plan;
};

static void world_release(struct world *world)
{
	uprobe_table_release(&world->table);
	vec_free(&world->candidates);
	plan_release(&world->plan);
}

static void want(struct world *world, const char *probe, uint64_t inode, uint64_t offset,
		 uint64_t semaphore, size_t field_count)
{
	world->requests[world->count++] = (struct site_request){ .probe = probe,
								 .file = { 1, inode },
								 .offset = offset,
								 .semaphore_offset = semaphore,
								 .fields = two_fields,
								 .field_count = field_count };
}

static void list(struct world *world, const char *listing)
{
	assert_ok(uprobe_table_parse(listing, strlen(listing), &world->table));
	world->candidates.count = 0;
	vec_each(event, &world->table.events) {
		struct file_id *files = world->files[world->candidates.count];

		for (size_t i = 0; i < (*event)->count; i++)
			files[i] = (struct file_id){ 1, strtoull((*event)->entries[i]->path + 1,
								 NULL, 10) };
		assert_ok(vec_push(&world->candidates,
				   (struct candidate){ .event = *event, .files = files }));
	}
}

static const struct plan_step *make(struct world *world, size_t allowance)
{
	assert_ok(plan_make(world->requests, world->count, &world->candidates, allowance,
			    &world->plan));
	return world->plan.steps;
}

TEST(of_two_sites_one_is_reused_and_one_created)
{
	AUTO(world) world = { 0 };
	const struct plan_step *steps;

	want(&world, "a:b", 1, 0x10, 0x99, 2);
	want(&world, "a:b", 1, 0x20, 0x99, 2);
	list(&world, "p:sdt_a/b /2:0x10(0x99) x=%di y=%si\n"
		     "p:any/name /1:0x20(0x99) more=%ax second=%si:s64 first=%di:s32\n");
	steps = make(&world, REUSED_EVENTS_MAX);
	assert_null(steps[0].reused);
	assert_null(steps[0].passed_over);
	assert_ptr_equal(steps[1].reused, &world.candidates.items[1]);
	assert_string_equal(steps[1].field_names[0], "first");
	assert_string_equal(steps[1].field_names[1], "second");
}

TEST(each_refusal_has_its_reason)
{
	static const char *const cases[][2] = {
		{ "p:g/e /1:0x10 x=%di\n", "lacks the semaphore" },
		{ "p:g/e /1:0x10(0x98) x=%di\n", "another semaphore" },
		{ "p:g/e /1:0x10(0x99) x=%di:u8\n", "does not fetch" },
		{ "p:g/e /1:0x10(0x99) x=%di s=+0(%si):string\n", "string" },
		{ "r:g/e /1:0x10(0x99) x=%di\n", "return probe" },
		{ "p:g/e /1:0x10(0x99) x=%di\np:g/e /1:0x30 x=%di\n", "not wanted" },
		{ "p:g/e /1:0x10(0x99) x=%di\np:g/e /1:0x20 x=%di\n", "told apart" },
		{ "p:g/e /1:0x10(0x99) x=%di\np:g/e /1:0x1010 x=%di\n", "told apart" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(world) world = { 0 };
		const struct plan_step *step;

		want(&world, "a:b", 1, 0x10, 0x99, 1);
		want(&world, "a:other", 1, 0x20, 0, 1);
		want(&world, "a:b", 1, 0x1010, 0, 1);
		list(&world, cases[i][0]);
		step = make(&world, REUSED_EVENTS_MAX);
		assert_null(step->reused);
		require(step->reason && strstr(step->reason, cases[i][1]));
		assert_int_equal(step->blocker != NULL, i < 2);
	}
}

TEST(a_held_event_keeps_its_site_and_its_share_of_the_allowance)
{
	AUTO(world) world = { 0 };
	const struct plan_step *steps;

	want(&world, "a:b", 1, 0x10, 0, 0);
	want(&world, "a:b", 1, 0x20, 0, 0);
	list(&world, "p:g/a /1:0x10\np:g/b /1:0x20\np:g/c /1:0x20\n");
	world.candidates.items[2].held = true;
	steps = make(&world, 1);
	assert_null(steps[0].reused);
	assert_ptr_equal(steps[1].reused, &world.candidates.items[2]);
}

/* How many of two_fields each gives; -1 for an entry that must never be enabled. */
static const struct {
	const char *text;
	int gives;
} menus[] = {
	{ "", 0 },
	{ " x=%di:s32", 1 },
	{ " x=%di:s32 y=%si:u64", 2 },
	{ " x=%di:s32 y=%si:u32", 1 },
	{ " x=%di y=%si s=+0(%dx):string", -1 },
};

static void draw_world(uint64_t *seed, struct world *world, int *gives)
{
	AUTO(buf) listing = { 0 };
	size_t events = draw(seed, EVENTS_MAX + 1);

	for (size_t left = 1 + draw(seed, REQUESTS_MAX); left; left--) {
		uint64_t inode = 1 + draw(seed, 2), offset = draw(seed, 4);

		want(world, draw(seed, 4) ? "a:b" : "a:c", inode, offset, offset % 2,
		     draw(seed, 3));
	}
	for (size_t i = 0; i < events; i++) {
		size_t menu = draw(seed, ARRAY_SIZE(menus));
		bool is_return = !draw(seed, 10);

		gives[i] = is_return ? -1 : menus[menu].gives;
		for (size_t left = draw(seed, 2) ? 1 : 1 + draw(seed, ENTRIES_MAX); left; left--) {
			int inode = 1 + (int)draw(seed, 2), offset = (int)draw(seed, 5);

			buf_printf(&listing, "%c:g/e%zu /%d:0x%x(0x%x)%s\n", is_return ? 'r' : 'p',
				   i, inode, offset, draw(seed, 8) ? offset % 2 : 7,
				   menus[menu].text);
		}
	}
	list(world, buf_text(&listing));
	vec_each(candidate, &world->candidates)
		candidate->refusal = draw(seed, 8) ? NULL : "failed the inode check";
}

static bool is_at(const struct candidate *candidate, size_t index,
		  const struct site_request *request)
{
	const struct uprobe_entry *entry = candidate->event->entries[index];

	return candidate->files[index].inode == request->file.inode &&
	       entry->offset == request->offset &&
	       entry->semaphore_offset == request->semaphore_offset;
}

/* Enabling the event must give one record for each site that it serves, and no other. */
static size_t check_reused(const struct world *world, const struct candidate *candidate, int gives)
{
	bool claimed[ENTRIES_MAX] = { false };
	size_t served = 0;

	for (size_t i = 0; i < world->count; i++) {
		size_t entry = 0;

		if (world->plan.steps[i].reused != candidate)
			continue;
		assert_null(candidate->refusal);
		assert_true(gives >= (int)world->requests[i].field_count);
		while (entry < candidate->event->count &&
		       (claimed[entry] || !is_at(candidate, entry, &world->requests[i])))
			entry++;
		require(entry < candidate->event->count);
		claimed[entry] = true;
		served++;
	}
	assert_true(served == 0 || served == candidate->event->count);
	return served;
}

/* Nothing is created where an idle event of one site would do. */
static void check_idle(const struct world *world, const struct candidate *candidate, int gives)
{
	if (candidate->refusal || candidate->event->count != 1)
		return;
	for (size_t i = 0; i < world->count; i++)
		if (is_at(candidate, 0, &world->requests[i]) &&
		    gives >= (int)world->requests[i].field_count)
			assert_non_null(world->plan.steps[i].reused);
}

TEST(each_site_is_covered_once_and_nothing_unwanted_is_enabled)
{
	size_t tally[ENTRIES_MAX + 1] = { 0 };
	uint64_t seed = 4;

	for (int round = 0; round < 20000; round++) {
		AUTO(world) world = { 0 };
		int gives[EVENTS_MAX] = { 0 };

		draw_world(&seed, &world, gives);
		make(&world, EVENTS_MAX);
		for (size_t i = 0; i < world.candidates.count; i++) {
			size_t served = check_reused(&world, &world.candidates.items[i], gives[i]);

			if (!served)
				check_idle(&world, &world.candidates.items[i], gives[i]);
			tally[served]++;
		}
	}
	/* The worlds are varied enough to mean something. */
	assert_true(tally[0] > 1000 && tally[1] > 1000 && tally[2] > 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(of_two_sites_one_is_reused_and_one_created),
		cmocka_unit_test(each_refusal_has_its_reason),
		cmocka_unit_test(a_held_event_keeps_its_site_and_its_share_of_the_allowance),
		cmocka_unit_test(each_site_is_covered_once_and_nothing_unwanted_is_enabled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
