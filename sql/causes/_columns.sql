-- `advice` and `command` are the next step. A command may have <namespace>, <pod> and <workload>.
-- A cause that `is_first` is told before those that come from the nodes, and one that `is_last` after.
subject int not null,
code varchar not null,
basis varchar not null,
summary varchar not null,
objects struct(kind varchar, namespace varchar, name varchar)[],
advice varchar,
command varchar,
is_first boolean,
is_last boolean,
gate varchar
