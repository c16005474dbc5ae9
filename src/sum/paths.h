/*
 * Puts calls into a tree by the calls around them. A call's place is known only once those have
 * ended, so each open call has a root of its own in `user`, which is grafted on at its end.
 */
#pragma once

#include "sum/tree.h"

/* The node for what lies directly in the call; `outside` if that is NULL. */
struct sdt_error *paths_inside(struct tree *tree, struct open_call *open, struct node *outside,
			       struct node **node);
/* Moves what lay in the call into `heir`, or under `outside` if that is NULL. */
struct sdt_error *paths_pass_on(struct tree *tree, struct open_call *open, struct open_call *heir,
				struct node *outside);
/* Adds a timed call, named by its own key or else by the texts of its begin. `key` is scratch. */
struct sdt_error *paths_add(struct tree *tree, struct open_call *open, struct node *outside,
			    struct buf *key);
