#include "filter/network.h"

#include <arpa/inet.h>

#include "base/units.h"

#define MAPPED_BITS 96U

bool network_parse(struct word text, struct network *network)
{
	AUTO_PTR(sdt_error) error = NULL;
	char copy[INET6_ADDRSTRLEN + sizeof("/128")] = "", *prefix = copy;
	uint64_t skipped = 0, bits = 0;

	if (!text.size || text.size >= sizeof(copy) || memchr(text.text, '\0', text.size))
		return false;
	memcpy(copy, text.text, text.size);
	strsep(&prefix, "/");
	*network = (struct network){ .bytes = { [10] = 0xff, 0xff } };
	if (inet_pton(AF_INET, copy, network->bytes + MAPPED_BITS / 8) == 1)
		skipped = MAPPED_BITS;
	else if (inet_pton(AF_INET6, copy, network->bytes) != 1)
		return false;
	if (prefix)
		error = parse_number(prefix, 0, 128 - skipped, &bits);
	network->bits = (uint8_t)(prefix ? skipped + bits : 128);
	return !error;
}

int network_compare(const struct network *address, const struct network *network)
{
	size_t whole = network->bits / 8U;
	unsigned int spare = 8U - network->bits % 8U;
	int order = memcmp(address->bytes, network->bytes, whole);

	return order || spare == 8
		       ? order
		       : (address->bytes[whole] >> spare) - (network->bytes[whole] >> spare);
}
