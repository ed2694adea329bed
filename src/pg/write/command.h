/* What the parts of the write path say about commands. */
#pragma once

#include "utils/snapmgr.h"

typedef enum DeletionKind
{
	DELETION_PLAIN,
	DELETION_UPDATE, /* The caller's next insertion is the row's new version. */
	DELETION_MOVE    /* An UPDATE takes the row to another partition. */
} DeletionKind;

/* Who deleted a row. */
typedef struct Deleter
{
	CommandId command; /* InvalidCommandId if nobody has. */
	DeletionKind kind;
} Deleter;

#define NO_DELETER ((Deleter){InvalidCommandId, DELETION_PLAIN})

/* A NULL or non-MVCC snapshot sees every command. */
static inline bool
sees_command(Snapshot snapshot, CommandId command)
{
	return snapshot == NULL || !IsMVCCSnapshot(snapshot) || command < snapshot->curcid;
}
