/* The user who ran sudo. */
#pragma once

#include <sys/types.h>

/* Each id is -1, as chown() takes it, if the environment does not give a valid one. */
struct sudo_user {
	uid_t uid;
	gid_t gid;
};

struct sudo_user sudo_user(void);
