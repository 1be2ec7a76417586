-- One row per subject, with the first DaemonSet of the GPU stack that should have a pod on its nodes and
-- has none. One whose selector does not match waits for a label, so the labeller goes before it.
with absent as (
    select
        subject,
        barred.node_class,
        daemon_set,
        daemons.part,
        min(lack[2]) filter (meaning = 'taint' and key not like 'node.kubernetes.io/%') as taint,
        min(lack) filter (meaning = 'selector') as label
    from (select subject, pod_request, node_class from blocked where code = 'gpu-stack-absent') as barred
    inner join like_nodes using (node_class)
    inner join (select node, parts from stack_faults) using (node)
    left join (select pod_request, node_class, is_dra from candidates) using (pod_request, node_class)
    inner join src_daemon_sets as daemons on not list_contains(parts, daemons.part)
    left join fit_obstacles as obstacles
        on obstacles.pod_request = daemons.pod_request and obstacles.node_class = barred.node_class
    where daemons.part in ('labeller', 'driver', if(is_dra, 'dra-driver', 'device-plugin'))
    group by all
)

select subject, daemon_set, taint, label
from absent
qualify row_number() over (
    partition by subject
    order by label is not null, taint is null, part <> 'labeller', part = 'driver', node_class, daemon_set
) = 1
