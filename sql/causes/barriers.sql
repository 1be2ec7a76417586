-- The pod would fit but for a cordon, a taint, a port, or a rule about other pods.
with barred as (
    select subject, code, max(basis) as basis, sorted_set(name) as names,
        sorted_set(detail) as details
    from blocked
    inner join like_nodes using (proxy)
    where code in ('cordoned', 'taint', 'host-port', 'pod-affinity')
    group by subject, code
),

port_holders as (
    select subject, list(distinct { 'kind': 'Pod', 'namespace': namespace, 'name': holders.name }) as pods
    from blocked
    inner join (select node, proxy from like_nodes) using (proxy)
    inner join src_card_holders as holders using (node)
    where code = 'host-port' and detail = 'a free host port ' || unit
    group by subject
),

rules as (
    select
        subject,
        first(case
            when lacks_label then format('they lack the label {}, which its rules about other pods go by', key)
            when kind = 'repel' then format('its anti-affinity bars it from a {} that has a pod that it selects', key)
            when kind = 'repelled' then format('the anti-affinity of a running pod bars it from that pod''s {}', key)
            when kind = 'attract' then format('its affinity needs a pod that it selects in the same {}, and there is none', key)
            else format('its spread over {} would be too uneven', key)
        end order by lacks_label, rule) as rule,
        list_sort(list_distinct(flatten(list(pods))))[:200] as pods
    from (select distinct subject, ask, proxy as node from blocked where code = 'pod-affinity')
    inner join peer_bars using (ask, node)
    group by subject
)

select
    subject,
    code,
    basis,
    format(if(weight > 1, 'It is kept off {}, as {}.', 'It would fit on {}, but {}.'), nodes_named(names), case code
        when 'cordoned' then if(len(names) = 1, 'that node is cordoned', 'they are cordoned')
        when 'taint' then 'it does not tolerate the taint ' || some_of(details)
        when 'host-port' then concat(
            'it needs ', some_of(details),
            ', which is held by ' || some_of(list_sort([p.namespace || '/' || p.name for p in port_holders.pods]))
        )
        else concat(rule, ' (' || nullif(some_of([p.namespace || '/' || p.name for p in rules.pods]), '') || ')')
    end) as summary,
    case code
        when 'host-port' then list_sort(port_holders.pods)
        when 'pod-affinity' then rules.pods
        else named('Node', null, names)
    end as objects,
    case code
        when 'cordoned' then 'Uncordon a node, once you know why it was cordoned.'
        when 'taint' then 'Add the toleration, if those nodes are meant for it.'
        when 'host-port' then 'Use another host port, or none.'
        else 'Make the rule a preference, or move the other pods.'
    end as advice,
    case code
        when 'cordoned' then 'kubectl uncordon ' || names[1]
        when 'taint' then 'kubectl describe node/' || names[1]
    end as command
from barred
left join (select subject, weight from verdicts) using (subject)
left join port_holders using (subject)
left join rules using (subject)
