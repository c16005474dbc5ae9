#include "record/declared_pairs.h"

struct sdt_error *declared_pairs_init(struct declared_pairs *pairs,
				      const struct signatures *signatures)
{
	const struct trace_pair *declared;

	for (size_t i = 0; (declared = signatures_pair(signatures, i)); i++) {
		struct waiting_pair waiting = { .pair = *declared };

		TRY(vec_push(&pairs->all, waiting));
		TRY(specs_parse(&pairs->all.items[i].probes, declared->begin));
		if (*declared->ends)
			TRY(specs_parse(&pairs->all.items[i].probes, declared->ends));
	}
	return NULL;
}

void declared_pairs_release(struct declared_pairs *pairs)
{
	vec_each(waiting, &pairs->all)
		specs_release(&waiting->probes);
	vec_free(&pairs->all);
}

const struct trace_pair *declared_pairs_next(struct declared_pairs *pairs,
					     const struct trace_site *site)
{
	vec_each(waiting, &pairs->all) {
		if (!specs_match(&waiting->probes, site->provider, site->name))
			continue;
		waiting->probes.count = 0;
		waiting->pair.id = pairs->announced++;
		return &waiting->pair;
	}
	return NULL;
}
