/*
 * Each run of deletions by one command and subtransaction is a layer. Nearly every question is
 * about all of them, so all but the newest few are also kept merged, and a statement's cost does
 * not grow with the number of those before it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/pg_list.h"

#include "pg/lake.h"
#include "pg/write/layers.h"

/* A savepoint's rollback that reaches past this many layers costs a merge of all the others. */
#define UNMERGED_LAYERS 2

typedef struct Layer
{
	cl_deletions **rows;
	int64 num_rows; /* Without those of earlier layers, which a whole file may repeat. */
	Deleter deleter;
	CommandId max_command; /* Of this layer and those before it. */
	SubTransactionId subtransaction;
} Layer;

struct DeletionLayers
{
	MemoryContext context;
	List *layers; /* Oldest first. */
	int64 num_rows;
	cl_deletions **merged; /* Holds the first `num_merged` layers. May be NULL if those are none. */
	int num_merged;
	cl_deletions **scratch;
	const Layer *counting_for; /* If not NULL, `scratch` holds all layers. */
};

DeletionLayers *
layers_create(void)
{
	DeletionLayers *layers = palloc0(sizeof(DeletionLayers));

	layers->context = CurrentMemoryContext;
	layers->merged = LAKE_OWNER(cl_deletions, CurrentMemoryContext);
	layers->scratch = LAKE_OWNER(cl_deletions, CurrentMemoryContext);
	return layers;
}

static void
release(cl_deletions **rows)
{
	cl_deletions_free(*rows);
	*rows = NULL;
}

static Layer *
layer_at(const DeletionLayers *layers, int index)
{
	return list_nth(layers->layers, index);
}

static void
forget_merged(DeletionLayers *layers)
{
	release(layers->merged);
	layers->num_merged = 0;
}

static void
merge_all_but(DeletionLayers *layers, int num_left)
{
	for (; layers->num_merged < list_length(layers->layers) - num_left; layers->num_merged++)
	{
		cl_status status = *layers->merged == NULL ? cl_deletions_create(layers->merged) : CL_OK;

		if (status == CL_OK)
			status =
			    cl_deletions_merge(*layers->merged, *layer_at(layers, layers->num_merged)->rows);
		if (status != CL_OK)
			forget_merged(layers);
		lake_check(status);
	}
}

static Layer *
current_layer(DeletionLayers *layers, Deleter deleter)
{
	SubTransactionId subtransaction = GetCurrentSubTransactionId();
	Layer *last = layers->layers != NIL ? llast(layers->layers) : NULL;
	MemoryContext previous;
	Layer *layer;

	/* A MERGE, or an UPDATE that moves some rows, alternates between two kinds. */
	for (int i = list_length(layers->layers) - 1; i >= layers->num_merged; i--)
	{
		layer = layer_at(layers, i);
		if (layer->deleter.command != deleter.command || layer->subtransaction != subtransaction)
			break;
		if (layer->deleter.kind == deleter.kind)
			return layer;
	}

	previous = MemoryContextSwitchTo(layers->context);
	layer = palloc(sizeof(Layer));
	*layer = (Layer){.rows = LAKE_OWNER(cl_deletions, layers->context),
	                 .deleter = deleter,
	                 .max_command = Max(deleter.command, last ? last->max_command : 0),
	                 .subtransaction = subtransaction};
	lake_check(cl_deletions_create(layer->rows));
	layers->layers = lappend(layers->layers, layer);
	MemoryContextSwitchTo(previous);
	return layer;
}

void
layers_delete(DeletionLayers *layers, const CommittedRow *row, Deleter deleter)
{
	Layer *layer = current_layer(layers, deleter);

	layers->counting_for = NULL;
	lake_check(cl_deletions_add(*layer->rows, row->snapshot, row->row_id, NULL));
	layer->num_rows++;
	layers->num_rows++;
}

/* The layers that `snapshot` sees, in one set that lasts until the next call. */
static cl_deletions *
gather(DeletionLayers *layers, Snapshot snapshot)
{
	int next = 0;

	merge_all_but(layers, UNMERGED_LAYERS);
	layers->counting_for = NULL;
	release(layers->scratch);
	lake_check(cl_deletions_create(layers->scratch));
	if (layers->num_merged > 0 &&
	    sees_command(snapshot, layer_at(layers, layers->num_merged - 1)->max_command))
	{
		lake_check(cl_deletions_merge(*layers->scratch, *layers->merged));
		next = layers->num_merged;
	}
	for (; next < list_length(layers->layers); next++)
	{
		const Layer *layer = layer_at(layers, next);

		if (sees_command(snapshot, layer->deleter.command))
			lake_check(cl_deletions_merge(*layers->scratch, *layer->rows));
	}
	return *layers->scratch;
}

int64
layers_delete_file(DeletionLayers *layers, const cl_snapshot *snapshot, int64 index,
                   Deleter deleter)
{
	Layer *layer = current_layer(layers, deleter);
	int64 num_new;
	int64 num_live;

	/* Deleting many files must not gather the layers for each. */
	if (layers->counting_for != layer)
		gather(layers, NULL);
	layers->counting_for = layer;
	lake_check(cl_deletions_add_file(*layers->scratch, snapshot, index, &num_new));
	lake_check(cl_deletions_add_file(*layer->rows, snapshot, index, &num_live));
	layer->num_rows += num_new;
	layers->num_rows += num_new;
	return num_new;
}

static bool
contains(const cl_deletions *rows, const CommittedRow *row)
{
	bool found;

	lake_check(cl_deletions_contains(rows, row->snapshot, row->row_id, &found));
	return found;
}

Deleter
layers_find_deleter(DeletionLayers *layers, const CommittedRow *row)
{
	int next;

	merge_all_but(layers, UNMERGED_LAYERS);
	next = layers->num_merged > 0 && contains(*layers->merged, row) ? 0 : layers->num_merged;
	for (; next < list_length(layers->layers); next++)
	{
		if (contains(*layer_at(layers, next)->rows, row))
			return layer_at(layers, next)->deleter;
	}
	return NO_DELETER;
}

int64
layers_count(const DeletionLayers *layers)
{
	return layers->num_rows;
}

void
layers_roll_back(DeletionLayers *layers, SubTransactionId aborted)
{
	layers->counting_for = NULL;
	while (layers->layers != NIL && ((Layer *) llast(layers->layers))->subtransaction >= aborted)
	{
		Layer *layer = llast(layers->layers);

		layers->layers = list_delete_last(layers->layers);
		layers->num_rows -= layer->num_rows;
		release(layer->rows);
		pfree(layer);
	}
	if (layers->num_merged > list_length(layers->layers))
		forget_merged(layers);
}

void
layers_hide(DeletionLayers *layers, Snapshot snapshot, cl_source *source)
{
	if (layers->num_rows > 0)
		lake_check(cl_source_hide(source, gather(layers, snapshot)));
}

cl_deletions *
layers_settle(DeletionLayers *layers)
{
	return gather(layers, NULL);
}
