-- One row per subject, code and resource of which its nearest nodes have too little, empty or as they are.
select
    subject,
    code,
    coalesce(resource, unit) as short_of,
    min(coalesce(room.wanted, cards.wanted)) as wanted,
    max(coalesce(room.offered, greatest(expected, if(offers_none, expected_cards, 0)))) as most_offered,
    max(greatest(room.free, 0)) as most_free,
    sum(nodes) as count
from (select subject, pod_request, node_class, code, resource from blocked where code in ('too-large', 'other-resource'))
inner join (select pod_request, node_class, unit, wanted, expected, expected_cards, offers_none from candidates) as cards
    using (pod_request, node_class)
left join fit_room as room using (pod_request, node_class, resource)
inner join node_classes using (node_class)
group by subject, code, short_of
order by short_of
