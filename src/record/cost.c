#include "record/cost.h"

static uint64_t text_price(const struct armed_site *site, const struct hit_cost *prices,
			   uint32_t max_string)
{
	uint64_t price = 0;

	for (uint8_t i = 0; site->wanted && i < site->wanted->argument_count; i++) {
		const struct reading *reading = &site->wanted->arguments[i].reading;

		if (reading->kind != READ_NUMBER)
			price += prices->text_ns + (uint64_t)prices->text_limit_ns *
							   reading_limit(reading, max_string);
	}
	return price;
}

static uint64_t scale(uint64_t ns, uint64_t hits, uint64_t lost_hits)
{
	return hits ? ns + ns / hits * lost_hits : 0;
}

struct recording_cost cost_estimate(const struct sites *sites, const struct hit_cost *prices,
				    uint32_t max_string, bool stacks, uint64_t lost_hits)
{
	uint64_t stack_price = stacks ? prices->stack_ns : 0;
	uint64_t hits = 0, text_ns = 0, dearest_ns = 0;
	struct recording_cost cost = { .advice = prices->advice };

	for (size_t i = 0; i < sites_count(sites); i++) {
		const struct armed_site *site = sites_all(sites)[i];
		uint64_t price = text_price(site, prices, max_string);
		uint64_t site_ns = site->hits * (prices->base_ns + price + stack_price);

		hits += site->hits;
		text_ns += site->hits * price;
		if (site_ns > dearest_ns) {
			dearest_ns = site_ns;
			cost.dearest_probe = site->trace.probe;
		}
	}
	cost.text_ns = scale(text_ns, hits, lost_hits);
	cost.stack_ns = (hits + lost_hits) * stack_price;
	cost.total_ns = (hits + lost_hits) * prices->base_ns + cost.text_ns + cost.stack_ns;
	return cost;
}
