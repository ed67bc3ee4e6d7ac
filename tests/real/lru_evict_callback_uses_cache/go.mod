module lru_evict_callback_uses_cache

go 1.22

require (
	github.com/hashicorp/golang-lru/v2 v2.0.7
	service v0.0.0
)

replace service => ../service
