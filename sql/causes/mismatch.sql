-- No node could take the pod even if it were empty, as the pod is written.
with large as (
    select
        subject,
        basis,
        nodes,
        coalesce(resource, unit) as short,
        coalesce(room.wanted, cards.wanted) as wanted,
        coalesce(room.offered, greatest(due, if(is_dark, due_cards, 0))) as most
    from blocked
    inner join (select ask, proxy, unit, wanted, due, due_cards, is_dark from candidates) as cards using (ask, proxy)
    left join fit_room as room using (ask, proxy, resource)
    inner join proxies using (proxy)
    where code = 'too-large'
),

sizes as (
    select subject, max(basis) as basis, short, format(
        '{}, where the most is {}', quantity(short, min(wanted)), bare_quantity(short, max(most))
    ) as size, sum(nodes) as nodes
    from large
    group by subject, short
),

others as (
    select subject, max(basis) as basis, min(resource_of) as resource, sorted_set(offer) as offers,
        sorted_set(name) as names
    from (
        select subject, basis, proxy, unit as resource_of, unnest(coalesce(units, [coalesce(product, 'nothing')])) as offer
        from blocked
        inner join candidates using (ask, proxy)
        where code = 'wrong-resource'
    )
    inner join like_nodes using (proxy)
    group by subject
),

unselected as (
    select subject, max(basis) as basis, sorted_set(coalesce(detail, 'a name that the pod asks for')) as lacks,
        min(key) as key, sorted_set(name) as names
    from blocked
    inner join like_nodes using (proxy)
    where code = 'selector'
    group by subject
),

found_instead as (
    select subject, list(distinct labels[key] order by labels[key]) filter (labels[key] is not null) as "values"
    from unselected
    cross join (select labels from src_node_offers semi join card_nodes using (node))
    where key <> 'kubernetes.io/hostname'
    group by subject
)

select
    subject,
    'too-large' as code,
    max(basis) as basis,
    format(
        'No node that it may use could hold it even if empty. It asks for {}.',
        string_agg(size, '; and for ' order by nodes desc, short)
    ) as summary,
    'Ask for less, remembering that the containers of a pod add up, or add larger nodes.' as advice
from sizes
group by subject

union all by name

select
    subject,
    'wrong-resource' as code,
    basis,
    format(
        'It asks for {}, which no node that it may use offers. The cards on {} are offered as {}.',
        resource, nodes_named(names), some_of([if(o like '%/%', o, o || ' (DRA)') for o in offers])
    ) as summary,
    'Ask for them by the name under which they are offered.' as advice,
    'kubectl describe node/' || names[1] as command
from others

union all by name

select
    subject,
    'selector' as code,
    basis,
    concat(
        format('Its selector or affinity matches no node with such cards: they lack {}.', some_of(lacks)),
        case when "values" is not null then format(' They have {}={}.', key, some_of("values")) end
    ) as summary,
    'Mend the selector, or add nodes that match it.' as advice,
    concat('kubectl get nodes', ' -L ' || nullif(key, '')) as command
from unselected
left join found_instead using (subject)

union all by name

select
    subject,
    'no-gpu-node' as code,
    'observed' as basis,
    concat(
        format(
            'None of the {} offers {}, or shows a sign of a card in its labels, taints or instance type.',
            number_of((select count(*) from src_nodes), 'node'), coalesce(resource, 'such devices')
        ),
        case when 'device-plugin' in (select part from src_stack where trouble is not null)
            then ' The device plugin is failing, as it does on a node that has no card.'
        end
    ) as summary,
    'Add a node with cards. If one has some, install its driver and device plugin.' as advice,
    'kubectl get nodes -L node.kubernetes.io/instance-type' as command
from verdicts
inner join src_wants using (ask)
where not has_candidates and sees_all_nodes
