/* The process that starts a maintenance worker for each visit to a database. */
#pragma once

/* While the library is being preloaded. */
extern void launcher_register(void);
