-- One row per subject and code, with the nodes that it is kept off for that.
-- `expected` and `offered` are of the nodes where the cards themselves are the problem, and no filter is.
with classes as (
    select subject, pod_request, code, node_class, bool_or(lack is null) as is_of_cards,
        sorted_set(lack) as lacks, min(key) as key
    from blocked
    group by subject, pod_request, code, node_class
),

totals as (
    select
        subject,
        code,
        sum(nodes) as count,
        list_sort(list_distinct(flatten(list(lacks)))) as lacks,
        min(key) as key,
        min(unit) as unit,
        min(wanted) as wanted,
        sum(expected * nodes) filter (is_of_cards) as expected,
        sum(offered * nodes) filter (is_of_cards) as offered,
        sum(greatest(free, 0) * nodes) as free,
        max(greatest(free, 0)) as most_free,
        bool_or(is_dra) is true as is_dra,
        min(product) as product,
        list_sort(list_distinct(flatten(list(coalesce(units, [product]))))) as offers
    from classes
    left join candidates using (pod_request, node_class)
    inner join node_classes using (node_class)
    group by subject, code
),

named as (
    select subject, code, min(node, 200) as nodes, min_by(node, (-coalesce(free, 0), node), 3) as roomiest,
        sum(greatest(cards, expected_cards)) filter (offered = 0) as cards_not_offered
    from classes
    left join (select pod_request, node_class, free, offered from candidates) using (pod_request, node_class)
    inner join (
        select node, node_class, cards, expected_cards from like_nodes left join card_nodes using (node)
    ) using (node_class)
    group by subject, code
)

select * from totals inner join named using (subject, code)
