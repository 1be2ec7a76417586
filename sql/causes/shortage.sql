-- Other pods hold the cards, or what a pod needs beside them.
with allowed as (
    select *
    from (select distinct subject, ask, proxy, basis from blocked where code = 'cards-held')
    inner join candidates using (ask, proxy)
),

roomiest as (
    select subject, min_by(name, (-free, node), 3) as names, min_by(node, (-free, node), 3) as nearest
    from allowed
    inner join (select * from like_nodes where place <= 3) using (proxy)
    group by subject
),

room as (
    select *
    from (
        select
            subject,
            max(basis) as basis,
            sum(nodes) as nodes,
            min(wanted) as wanted,
            min(unit) as unit,
            sum(offered * nodes) as offered,
            sum(greatest(free, 0) * nodes) as free,
            max(greatest(free, 0)) as most
        from allowed
        inner join proxies using (proxy)
        group by subject
    )
    inner join roomiest using (subject)
),

members as (
    select distinct subject, crowd from crowds
),

older as (
    select subject as crowd, list({ 'kind': 'Pod', 'namespace': namespace, 'name': name } order by name) as pods
    from (
        select * from blocking_holders where is_older_self
        qualify code = 'sharing' or free + sum(units) over (partition by subject, node) >= wanted
    )
    group by subject
),

rollouts as (
    select subject, pods from older inner join members using (crowd)
),

holders as (
    select holders.*, coalesce(room.free >= room.wanted, false) and state <> 'rejected' as is_scattered
    from blocking_holders as holders
    inner join (select subject, state from src_subjects) using (subject)
    left join room using (subject)
    where not (is_older_self and subject in (select subject from rollouts))
        and (not is_scattered or list_contains(nearest, node))
),

by_workload as (
    select subject, workload, sum(units) as units, bool_or(is_leaving) as is_leaving, count(*) as size
    from holders
    group by subject, workload
),

-- Only the workloads that are named, or whose pods are.
foremost as (
    select *, count(*) over (partition by subject) as workloads, row_number() over largest_first as place
    from by_workload
    window largest_first as (partition by subject order by units desc, workload)
    qualify place <= 3 or sum(size) over largest_first - size < 200
),

named_holders as (
    select
        subject as crowd,
        first_of(min(workloads), list(
            format('{}/{} {} ({}{})', workload.namespace, workload.kind, workload.name, plain(units), if(is_leaving, ', terminating', ''))
            order by place
        )) as holders,
        flatten(list(pods order by place))[:200] as pods
    from (
        select foremost.*, list_sort(list({ 'kind': 'Pod', 'namespace': namespace, 'name': name })) as pods
        from foremost
        inner join (select subject, workload, namespace, name from holders) using (subject, workload)
        group by all
    )
    group by subject
),

crowded as (
    select
        subject,
        max(basis) as basis,
        sorted_set(name) as names,
        first(detail order by resource, free desc) as detail,
        array_to_string(sorted_set(if(resource = 'pods', 'pod slots', resource)), ' or ') as resources
    from (
        select subject, basis, proxy, resource, free, format(
            'It asks for {}, and {} is the most that is left there.',
            quantity(resource, wanted), bare_quantity(resource, greatest(free, 0))
        ) as detail
        from blocked
        inner join fit_room using (ask, proxy, resource)
        where code = 'other-resource'
    )
    inner join like_nodes using (proxy)
    group by subject
),

-- Of a workload that is asked about, some pods may fit and not all.
partly as (
    select subject, ask, pods, sum(copies) as copies
    from verdicts
    inner join fit_verdicts using (ask)
    where (state = 'asked' or (is_queued and state = 'unmade')) and gang is null and has_room
    group by subject, ask, pods
    having sum(copies) < pods
)

select
    subject,
    'rollout' as code,
    'observed' as basis,
    format(
        'The cards that it needs are held by {} of its own ({}), which a rolling update stops only once the new pod is ready.',
        number_of(len(pods), 'older pod'), some_of([pod.name for pod in pods])
    ) as summary,
    pods as objects,
    'Let an old pod stop first, with maxSurge 0 and maxUnavailable 1.' as advice,
    'kubectl patch -n <namespace> <workload> -p {"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'
        as command
from rollouts

union all by name

select
    subject,
    if(free >= wanted and state <> 'rejected', 'fragmented', 'cards-held') as code,
    coalesce(basis, 'observed') as basis,
    concat(
        case
            when room.subject is null then null
            when code = 'fragmented' then format(
                '{} {} are free on the nodes that it may use, but it needs {} on one node, and none has more than {}. ',
                free::varchar, unit, wanted::varchar, most::varchar
            )
            else format(
                'It needs {} {}, and {} of the {} on {} {} free. ',
                wanted::varchar, unit, if(free = 0, 'none', free::varchar), offered::varchar,
                nodes_counted(nodes, names), if(free <= 1, 'is', 'are')
            )
        end,
        coalesce(
            case
                when code = 'fragmented' then 'On the nearest nodes they'
                when room.subject is null then 'The cards'
                else 'They'
            end || ' are held by ' || holders || '.',
            'The input does not name their holders.'
        ),
        ' It is nominated for ' || nominated_node || ', and waits for its victims to go.'
    ) as summary,
    pods_of as objects,
    if(
        code = 'fragmented',
        'Move the smaller pods off one node, or ask for fewer cards in each pod.',
        'Wait for a holder to end, stop one, or add a node.'
    ) as advice,
    'kubectl describe node/' || names[1] as command
from room
full join (select subject, holders, pods as pods_of from named_holders inner join members using (crowd)) using (subject)
inner join (select subject, state, nominated_node from src_subjects) using (subject)
where holders is not null or subject not in (select subject from rollouts)

union all by name

select
    subject,
    'other-resource' as code,
    basis,
    format('Cards are free on {}, but other pods have taken the {}. {}', nodes_named(names), resources, detail)
        as summary,
    named('Node', null, names) as objects,
    'Ask for less, or move pods that use no card off the node.' as advice,
    'kubectl describe node/' || names[1] as command
from crowded

union all by name

select
    subject,
    if(is_used, 'cards-held', 'too-large') as code,
    'observed' as basis,
    format(
        'Only {} of its {} pods fit{}.', copies::varchar, pods,
        if(is_used, ', since other pods hold the rest of the cards', ', even with the nodes that it may use empty')
    ) as summary,
    'Ask for fewer pods, or add nodes.' as advice
from partly
inner join (
    select ask, bool_or(free < offered) as is_used
    from candidates
    anti join (select ask, proxy from problems where code <> 'cards-held') using (ask, proxy)
    group by ask
) using (ask)
