#include "stack/module.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#define DELETED " (deleted)"

static uint64_t key_of(struct file_id id)
{
	return id.inode ^ id.device * UINT64_C(0x9e3779b97f4a7c15);
}

static void free_if_unused(struct modules *modules, struct module *module)
{
	uint64_t key = key_of(module->stamp.id);

	if (module->users || module->fd >= 0)
		return;
	if (intmap_get(&modules->latest, key) == module)
		intmap_remove(&modules->latest, key);
	free(module);
}

static bool is_unchanged(const struct stat *before, const struct stat *now)
{
	return before->st_size == now->st_size && before->st_mtim.tv_sec == now->st_mtim.tv_sec &&
	       before->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

/* Its section headers come last. */
static struct sdt_error *copy_vdso(int *fd)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	*fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;
	if (*fd < 0)
		return error_new(ERROR_FAILED, "cannot copy the vDSO");
	return io_write_all(*fd, VDSO, header,
			    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

/* Leaves the module closed if the file is out of reach, or no longer what it was. */
static struct sdt_error *open_module(struct modules *modules, struct module *module, int32_t pid,
				     const struct mapping *mapping)
{
	AUTO_FD int fd = -1;
	AUTO_PTR(sdt_error) error = strcmp(module->path, VDSO) == 0
					    ? copy_vdso(&fd)
					    : proc_open_mapping(pid, mapping, &fd);
	struct stat status;

	if (error || fstat(fd, &status) < 0 ||
	    (module->opened_as.st_size && !is_unchanged(&module->opened_as, &status)))
		return NULL;
	TRY(vec_push(&modules->open, module));
	module->opened_as = status;
	module->fd = fd_take(&fd);
	return NULL;
}

/* While a file is open its inode is its own, so it is known even if it has since been deleted. */
static bool is_same_file(const struct module *module, const struct file_stamp *stamp)
{
	if (!file_id_equal(module->stamp.id, stamp->id))
		return false;
	return (module->stamp.size == stamp->size &&
		module->stamp.changed_ns == stamp->changed_ns) ||
	       (module->fd >= 0 && !stamp->changed_ns);
}

/* NULL without memory. */
static struct module *add_module(struct modules *modules, const struct file_stamp *stamp,
				 const char *path)
{
	size_t size = strlen(path);
	AUTO_FREE struct module *made = calloc(1, sizeof(*made) + size + 1);

	if (!made)
		return NULL;
	made->stamp = *stamp;
	made->fd = -1;
	memcpy(made->path, path, size + 1);
	if (size > strlen(DELETED) && strcmp(path + size - strlen(DELETED), DELETED) == 0)
		made->path[size - strlen(DELETED)] = '\0';
	return intmap_put(&modules->latest, key_of(stamp->id), made) ? NULL : TAKE(made);
}

struct sdt_error *modules_take(struct modules *modules, int32_t pid, const struct mapping *mapping,
			       struct module **module)
{
	struct file_stamp stamp = mapping->file.inode ? file_stamp_of_mapping(pid, mapping)
						      : (struct file_stamp){ 0 };
	struct module *found = intmap_get(&modules->latest, key_of(stamp.id));
	struct sdt_error *error = NULL;

	if (!found || !is_same_file(found, &stamp))
		TRY_ALLOC(found = add_module(modules, &stamp, mapping->path));
	found->users++;
	found->last_used = ++modules->clock;
	if (found->fd < 0)
		error = open_module(modules, found, pid, mapping);
	if (error)
		modules_drop(modules, found);
	else
		*module = found;
	return error;
}

void modules_drop(struct modules *modules, struct module *module)
{
	if (!module)
		return;
	module->users--;
	free_if_unused(modules, module);
}

static struct sdt_error *load_image(struct module *module, const struct register_set *set)
{
	AUTO_PTR(sdt_error) error = NULL;
	struct stat status;

	if (fstat(module->fd, &status) == 0 && is_unchanged(&module->opened_as, &status))
		error = image_open(module->fd, module->path, set, &module->image);
	module->is_unreadable = !module->image;
	return error && error->kind == ERROR_MEMORY ? TAKE(error) : NULL;
}

struct sdt_error *modules_find(struct modules *modules, struct module *module, int32_t pid,
			       const struct mapping *mapping, const struct register_set *set,
			       uint64_t address, const struct code_point **point)
{
	size_t before;

	*point = NULL;
	module->last_used = ++modules->clock;
	if (module->fd < 0)
		TRY(open_module(modules, module, pid, mapping));
	if (module->fd >= 0 && !module->image && !module->is_unreadable)
		TRY(load_image(module, set));
	if (!module->image || image_registers(module->image) != set)
		return NULL;
	before = image_point_count(module->image);
	TRY(image_find(module->image, address - mapping->start + mapping->offset, point));
	modules->point_count += image_point_count(module->image) - before;
	return NULL;
}

static void unload_image(struct modules *modules, struct module *module)
{
	if (module->image)
		modules->point_count -= image_point_count(module->image);
	image_close(TAKE(module->image));
}

static void close_module(struct modules *modules, size_t index)
{
	struct module *module = modules->open.items[index];

	modules->open.items[index] = modules->open.items[--modules->open.count];
	unload_image(modules, module);
	fd_close(&module->fd);
	free_if_unused(modules, module);
}

/* Which to close first: one that nobody maps, then one that no stack has passed through. */
static bool is_worth_less(const struct module *left, const struct module *right)
{
	int left_worth = left->users ? 1 + (left->image != NULL) : 0;
	int right_worth = right->users ? 1 + (right->image != NULL) : 0;

	return left_worth != right_worth ? left_worth < right_worth
					 : left->last_used < right->last_used;
}

void modules_trim(struct modules *modules)
{
	while (modules->open.count > OPEN_MODULES_MAX) {
		size_t least = 0;

		for (size_t i = 1; i < modules->open.count; i++)
			if (is_worth_less(modules->open.items[i], modules->open.items[least]))
				least = i;
		close_module(modules, least);
	}
	if (modules->point_count > CODE_POINTS_MAX)
		vec_each(module, &modules->open)
			unload_image(modules, *module);
}

void modules_release(struct modules *modules)
{
	while (modules->open.count)
		close_module(modules, modules->open.count - 1);
	vec_free(&modules->open);
	intmap_release(&modules->latest);
}
