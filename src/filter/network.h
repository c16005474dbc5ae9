/* IP addresses and networks, as the constants of a filter. */
#pragma once

#include <stdint.h>

#include "base/word.h"

/* An IPv4 address is held as IPv6 maps it, so that ::ffff:192.0.2.7 equals 192.0.2.7. */
struct network {
	uint8_t bytes[16];
	uint8_t bits; /* that count */
};

/* From "192.0.2.7", "2001:db8::1" or "10.0.0.0/8". */
bool network_parse(struct word text, struct network *network);
/* As memcmp() does. Any address within the network equals it. */
int network_compare(const struct network *address, const struct network *network);
