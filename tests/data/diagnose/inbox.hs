-- Healthy: six handlers sleep on a channel, and a message comes every two milliseconds. Run with -N2 -A8m.
import Control.Concurrent
import Control.Exception
import Control.Monad
import Debug.Trace

main :: IO ()
main = do
  inbox <- newChan
  replies <- newChan
  replicateM_ 6 $ forkIO $ forever $ do
    n <- readChan inbox
    traceEventIO "START handle"
    reply <- evaluate (length (concatMap show [n .. n + 3000 :: Int]))
    traceEventIO "STOP handle"
    writeChan replies reply
  forM_ [1 .. 80] $ \n -> threadDelay 2000 >> writeChan inbox n
  replicateM_ 80 (readChan replies)
