package loopwise

import (
	"slices"
	"testing"

	pb "loopwise/loopwisev1"
)

func TestAColumnThatOnlySomeChunksHaveIsFilledIn(t *testing.T) {
	chunks := []*pb.HistoryResponse{{U: []float64{1, 2}}, {U: []float64{3}, Price: []float64{7}}}
	price, u := (*pb.HistoryResponse).GetPrice, (*pb.HistoryResponse).GetU
	if got := joinOptional(chunks, price, u, 0); !slices.Equal(got, []float64{0, 0, 7}) {
		t.Errorf("the prices are %v", got)
	}
	if got := joinOptional(chunks[:1], price, u, 0); got != nil {
		t.Errorf("without any, the prices are %v", got)
	}
}

func TestValuesByNameTakeTheChannelsOrder(t *testing.T) {
	names := []string{"a", "b", "c"}
	if got, err := ByName(names, map[string]float64{"c": 1, "a": 2}, 9); err != nil || !slices.Equal(got, []float64{2, 9, 1}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ByName(names, map[string]float64{"d": 1}, 0); err == nil {
		t.Error("an unknown name was taken")
	}
}
