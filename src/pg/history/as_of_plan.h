/* Keeps the planner from assuming today's constraints of a past version's rows. */
#pragma once

/* Installs planner hooks. They must be in place before those of planner_init(), which follow. */
extern void as_of_plan_init(void);
