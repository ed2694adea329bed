/* The limits on the core's threads: for a backend and, when preloaded, for the server. */
#pragma once

extern void threads_init(void);
