-- One row per subject that a rule about other pods keeps off its nearest nodes, with those pods.
select
    subject,
    first(kind order by lacks_label, rule) as kind,
    first(key order by lacks_label, rule) as key,
    bool_and(lacks_label) as lacks_label,
    list_sort(list_distinct(flatten(list(pods))))[:200] as pods
from (select distinct subject, pod_request, node_class as node from blocked where code = 'pod-affinity')
inner join peer_bars using (pod_request, node)
group by subject
