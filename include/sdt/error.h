/* A function that can fail returns an error, or NULL for success. The caller frees the error. */
#ifndef SDT_ERROR_H
#define SDT_ERROR_H

#ifdef __cplusplus
#define SDT_API extern "C" __attribute__((visibility("default")))
#else
#define SDT_API __attribute__((visibility("default")))
#endif

struct sdt_error;

/* Later versions may add kinds. */
enum sdt_error_kind {
	SDT_ERROR_OTHER = 0,
	SDT_ERROR_SYSTEM = 1,  /* a system call failed, or memory ran out: see sdt_error_errno() */
	SDT_ERROR_DAMAGED = 2, /* a file is cut short, malformed or of another kind */
	SDT_ERROR_LIMIT = 3,   /* a file is past one of the library's limits */
};

/* What sort of failure it is, for a program to act on. */
SDT_API enum sdt_error_kind sdt_error_get_kind(const struct sdt_error *error);
/* One line that names the thing and the cause. */
SDT_API const char *sdt_error_message(const struct sdt_error *error);
/* The next step for a user, or NULL. */
SDT_API const char *sdt_error_hint(const struct sdt_error *error);
/* The errno of the system call that failed, or 0. */
SDT_API int sdt_error_errno(const struct sdt_error *error);
/* Frees the error and its texts. Accepts NULL. */
SDT_API void sdt_error_free(struct sdt_error *error);

/* The version of the library in use, such as "0.1.0". */
SDT_API const char *sdt_version(void);

#endif
