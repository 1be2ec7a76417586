-- What a source of evidence may say of a shape. A column that a file leaves out is null.
shape int not null,
source varchar not null,
-- The lowest rank wins.
rank int not null,
detail varchar,
vendor varchar,
product varchar,
memory_mib int,
-- The card table overrules a figure that a setting may have multiplied.
may_scale_memory boolean,
compute_capability varchar,
cards hugeint,
cards_basis varchar,
-- The count is void if another source shows that the cards are cut.
assumes_whole_cards boolean,
sharing varchar,
replicas hugeint,
mig_strategy varchar,
mig_instances map(varchar, bigint),
whole_cards hugeint,
stock_layout varchar,
partition_mode varchar
