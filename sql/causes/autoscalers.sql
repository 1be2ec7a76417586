-- An autoscaler will not or cannot add a node, by its own word or by the limits of its NodePools.
with said as (
    select * from src_said
    where reason in ('NotTriggerScaleUp', 'FailedScaleUp', 'InsufficientCapacityError', 'NodeClassNotReady')
        or (source = 'karpenter' and reason = 'FailedScheduling')
),

pools as (
    select subject, pools.name, case
        when coalesce(used[resource], 0) + wanted > limits[resource]
            then format('it has {} of its limit of {}', coalesce(used[resource], 0)::varchar, quantity(resource, limits[resource]))
        when [key for key in map_keys(limits) if used[key] >= limits[key]] <> [] then 'it is at its limits'
        when role = 'unit' and most_cards < wanted
            then format('its largest instance type has {}', number_of(most_cards, 'card'))
        when not is_ready then 'it is not Ready'
        when [each.text for each in pools.said if each.meaning like 'scale-%'] <> []
            then 'its NodeClaims fail: ' || [each.text for each in pools.said if each.meaning like 'scale-%'][1]
    end as hindrance
    from verdicts
    inner join src_wants using (ask)
    cross join src_node_pools as pools
    where has_cards and wants_cards and not has_room and not is_held_back
),

by_pools as (
    select subject, list(name order by name) as names, bool_and(hindrance is not null) as are_all_hindered,
        string_agg(format('NodePool {} cannot: {}.', name, hindrance), ' ' order by name) filter (hindrance is not null) as hindrances
    from pools
    group by subject
),

by_word as (
    select
        subject,
        if(bool_or(source = 'karpenter' or reason like '%Capacity%'), 'Karpenter', 'The autoscaler') as who,
        list(distinct names[1] order by names[1]) filter (meaning = 'scale-pool') as named_pools,
        coalesce(
            'the cloud''s quota is used up (' || min(text) filter (meaning = 'scale-cloud-quota') || ')',
            'the cloud has no stock (' || min(text) filter (meaning = 'scale-cloud-stock') || ')',
            case
                when bool_or(meaning = 'scale-no-offering') then 'the cloud has no stock'
                when bool_or(meaning = 'scale-at-most') then 'the group or pool is at its maximum'
                when bool_or(meaning = 'scale-backoff') then 'it is backing off after a scale-up that failed'
                when bool_or(meaning = 'scale-no-dra') then 'it does not support DRA claims'
                when bool_or(meaning = 'scale-no-type') then 'no instance type that it may use fits the pod'
                when bool_or(meaning = 'scale-mismatch') then 'the pod''s selectors or tolerations rule out its pools'
            end,
            'no group''s template fits the pod ('
                || string_agg(distinct text, ', ' order by text) filter (meaning not in ('other', 'nodes'))
                || ')',
            'it gives no reason that ghostgpu knows'
        ) as why
    from said
    group by subject
)

select
    subject,
    'no-scale-up' as code,
    if(are_all_hindered, 'observed', 'reported') as basis,
    concat_ws(' ', coalesce(who || ' adds no node: ' || why || '.', 'Karpenter adds no node.'), hindrances) as summary,
    named('NodePool', null, coalesce(named_pools, by_pools.names, [])) as objects,
    'Read what the autoscaler said, and change the group, pool or quota that it names.' as advice,
    'kubectl describe -n <namespace> pod/<pod>' as command,
    -- With no node that has such cards, there is no other cause to act on.
    not has_candidates or weight >= 15 as is_first
from by_word
full join by_pools using (subject)
inner join verdicts using (subject)
where who is not null or are_all_hindered
