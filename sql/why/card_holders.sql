-- One row per set of subjects whose cards other pods hold. `older_pods` are of an earlier revision of their
-- Deployment. `workloads` are the largest of the rest, on the roomiest nodes if the free cards are scattered.
with holding as (
    select
        subject,
        code,
        node,
        free,
        wanted,
        is_rejected,
        holders.* exclude (node, unit, family, controller, created),
        coalesce(
            holders.family = own.family and holders.controller <> own.controller and holders.created <= own.created,
            false
        ) as is_older
    from (select * from holder_sets where subject = holder_set and would_do)
    inner join (select node, node_class from like_nodes) using (node_class)
    inner join (select * exclude (node) from src_subjects) as own using (subject)
    inner join src_card_holders as holders using (node, unit)
),

older as (
    select subject, list({ 'kind': 'Pod', 'namespace': namespace, 'name': name } order by name) as older_pods
    from (
        select * from holding where is_older
        qualify code = 'sharing' or free + sum(units) over (partition by subject, node) >= wanted
    )
    group by subject
),

others as (
    select holding.*
    from holding
    left join (select subject, free, wanted, roomiest from barred_nodes where code = 'cards-held') as room using (subject)
    where not (is_older and subject in (select subject from older))
        and (is_rejected or (room.free >= room.wanted) is not true or list_contains(roomiest, node))
),

by_workload as (
    select subject, workload, sum(units) as units, bool_or(is_leaving) as is_leaving, count(*) as size
    from others
    group by subject, workload
),

-- Only the workloads that are named, or whose pods are.
foremost as (
    select *, count(*) over (partition by subject) as count, row_number() over largest_first as place
    from by_workload
    window largest_first as (partition by subject order by units desc, workload)
    qualify place <= 3 or sum(size) over largest_first - size < 200
),

largest as (
    select
        subject,
        min(count) as count,
        list({ 'workload': workload, 'units': units, 'is_leaving': is_leaving } order by place)[:3] as workloads,
        flatten(list(pods order by place))[:200] as pods
    from (
        select foremost.*, list_sort(list({ 'kind': 'Pod', 'namespace': namespace, 'name': name })) as pods
        from foremost
        inner join (select subject, workload, namespace, name from others) using (subject, workload)
        group by all
    )
    group by subject
)

select
    subjects,
    coalesce(older_pods, []) as older_pods,
    coalesce(count, 0) as count,
    coalesce(workloads, []) as workloads,
    coalesce(pods, []) as pods
from (select holder_set as subject, list(distinct subject) as subjects from holder_sets group by holder_set)
left join older using (subject)
left join largest using (subject)
