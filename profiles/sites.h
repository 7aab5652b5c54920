/* From the stacks in the books to the few call sites that matter. Private to profiles/. */
#ifndef QB_PROFILES_SITES_H
#define QB_PROFILES_SITES_H

#include "profiles/books.h"

/* The books must be taking no new blocks. Finds no site if there is no memory for the search. */
void qb_find_sites(struct qb_books *books, struct qb_call_sites *sites);

#endif
