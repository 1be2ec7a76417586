-- One row per pod request, node class and requirement that keeps the pod off it.
-- Terms are alternatives, so only the one that is nearest to being met is given.
with tested as (
    select
        pod_request,
        node_class,
        need,
        meaning,
        term,
        key,
        operator,
        "values",
        is_fixed,
        if(key is null, name, labels[key]) as value,
        coalesce(case operator
            when 'In' then list_contains("values", value)
            when 'NotIn' then value is null or not list_contains("values", value)
            when 'Exists' then value is not null
            when 'DoesNotExist' then value is null
            when 'Gt' then whole_number(value) > whole_number("values"[1])
            when 'Lt' then whole_number(value) < whole_number("values"[1])
        end, false) as is_met
    from src_node_requirements
    cross join (select node_class, name, labels from node_classes inner join src_node_offers on node = node_class)
),

nearest_terms as (
    select pod_request, node_class, need, term
    from tested
    group by pod_request, node_class, need, term
    qualify row_number() over (
        partition by pod_request, node_class, need order by count(*) filter (not is_met), term
    ) = 1
)

select distinct pod_request, node_class, meaning, key, operator, "values", is_fixed, value is null as is_absent
from tested
inner join nearest_terms using (pod_request, node_class, need, term)
where not is_met
