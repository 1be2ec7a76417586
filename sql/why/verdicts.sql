-- One row per subject with no node, with what its scheduler said and what the objects say.
with said as (
    select
        subject,
        list(distinct meaning) filter (meaning not in ('nodes', 'other')) as meanings,
        string_agg(if(nodes > 0, nodes || ' ' || text, text), ', ' order by nodes desc, text)
            filter (meaning not in ('nodes', 'other')) as words
    from src_said
    where is_verdict or reason in ('FilteringFailed', 'BindingFailed')
    group by subject
),

tried as (
    select ask, min(weight) as weight, nodes_counted(sum(nodes), list_sort(flatten(list(first_names)))) as nodes
    from nearest_nodes
    inner join proxies using (proxy)
    group by ask
)

select
    src_subjects.* exclude (node, node_name),
    said.subject is not null and gates = [] as is_answered,
    coalesce(meanings, []) as meanings,
    words,
    tried.ask is not null as has_candidates,
    coalesce(weight = 0, false) as has_room,
    weight,
    case when weight = 0 then tried.nodes end as roomy_nodes,
    is_suspended or gates <> [] as is_held_back
from src_subjects
left join said using (subject)
left join tried using (ask)
where state in ('pending', 'asked', 'unmade')
