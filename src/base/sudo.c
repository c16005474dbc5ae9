#include "base/sudo.h"

#include "base/units.h"

static uint32_t id_in(const char *variable)
{
	const char *text = secure_getenv(variable);
	uint64_t id;
	AUTO_PTR(sdt_error) error = parse_number(text ? text : "", 0, UINT32_MAX, &id);

	return error ? UINT32_MAX : (uint32_t)id;
}

struct sudo_user sudo_user(void)
{
	return (struct sudo_user){ id_in("SUDO_UID"), id_in("SUDO_GID") };
}
