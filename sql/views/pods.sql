-- One row per pod of a case. `pool` is null on a node that has no accelerator.
select
    namespace, listed.name, names.name as node, pool, state, priority, scheduler,
    controller_kind, controller, requests, claims, labels, reasons, container_state
from src_pods as listed
left join src_node_names as names on names.node = listed.node
left join node_pools as members on members.node = listed.node
order by namespace, listed.name
